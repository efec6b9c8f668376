//! A downstream service that is down half of the time, and a client for it.

use std::{
    io,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use axum::{
    Router,
    body::Body,
    http::{Request, StatusCode},
};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use leapstat_std::{
    Engine, Refusal,
    middleware::{LimitLayer, LimitService},
};
use tokio::net::TcpListener;
use tower::{Layer, ServiceExt};

#[derive(Clone)]
pub(crate) struct Bank {
    client: LimitService<Client<HttpConnector, Body>>,
    url: String,
}

impl Bank {
    /// Starts a bank that fails for 15 seconds, works for 15, and so on.
    pub(crate) async fn start(engine: &Engine) -> io::Result<Self> {
        let start = Instant::now();
        let flaky = async move || {
            tokio::time::sleep(Duration::from_millis(fastrand::u64(60..180))).await;
            match start.elapsed().as_secs() % 30 {
                0..15 => StatusCode::INTERNAL_SERVER_ERROR,
                _ => StatusCode::OK,
            }
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}/", listener.local_addr()?);
        tokio::spawn(axum::serve(listener, Router::new().fallback(flaky)).into_future());

        let client = Client::builder(TokioExecutor::new()).build_http();
        let client = LimitLayer::outbound(engine, "bank").layer(client);
        Ok(Self { client, url })
    }

    pub(crate) async fn pay(self) -> (StatusCode, String) {
        let request = Request::post(self.url).body(Body::empty());
        let response = self
            .client
            .oneshot(request.expect("the URL is valid"))
            .await;
        match response {
            Ok(response) if response.status().is_success() => (StatusCode::OK, "paid\n".into()),
            Ok(response) if response.extensions().get::<Refusal>().is_some() => (
                StatusCode::SERVICE_UNAVAILABLE,
                "the bank was not asked; try again later\n".into(),
            ),
            Ok(_) | Err(_) => (StatusCode::BAD_GATEWAY, "the bank failed\n".into()),
        }
    }
}
