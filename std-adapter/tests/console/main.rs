//! The console's service, on a manual clock. `.ci/console` tries its page in a browser.

mod access;
mod commands;
mod edits;
mod explain;
#[cfg(feature = "fleet")]
mod fleet;
mod log;
#[path = "../engine/rig.rs"]
mod rig;
mod views;

use http::Request;
use http_body_util::BodyExt;
use leapstat_std::{console::Console, rules};
use serde_json::{Value, json};
use tower::ServiceExt;

use crate::rig::Rig;

const TOKEN: &str = "0123456789abcdef";

impl Rig {
    fn reading(toml: &str) -> Self {
        Self::new(rules::from_toml(toml).unwrap())
    }

    fn console(&self) -> Console {
        Console::new(self, TOKEN).unwrap().with_commands()
    }

    /// How many of so many inbound calls pass.
    fn passes(&self, calls: usize, resource: &str, keys: &[(&str, &str)]) -> usize {
        let call = self.call(resource).inbound().keys(keys);
        (0..calls).filter(|_| call.clone().enter().is_ok()).count()
    }
}

fn request(call: &str, body: impl ToString) -> Request<String> {
    let request =
        Request::post(format!("/?api={call}")).header("authorization", format!("Bearer {TOKEN}"));
    request.body(body.to_string()).unwrap()
}

async fn send(console: &Console, request: Request<String>) -> (u16, Value) {
    log::start();
    let response = console.clone().oneshot(request).await.unwrap();
    let status = response.status().as_u16();
    let body = response.collect().await.unwrap().to_bytes();
    (status, serde_json::from_slice(&body).unwrap())
}

async fn status(console: &Console, call: &str, body: impl ToString) -> u16 {
    send(console, request(call, body)).await.0
}

async fn ask(console: &Console, call: &str, body: impl ToString) -> Value {
    let (status, answer) = send(console, request(call, body)).await;
    assert_eq!(status, 200, "{answer}");
    answer
}

async fn alerts(console: &Console) -> Value {
    ask(console, "refresh", json!({})).await["alerts"].take()
}

/// One field of each of `rows`.
fn column(rows: &Value, field: &str) -> Value {
    let rows = rows.as_array().unwrap().iter();
    rows.map(|row| row[field].clone()).collect()
}
