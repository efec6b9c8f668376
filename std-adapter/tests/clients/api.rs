//! Someone else's API, which does as each request says.

use std::{
    future::pending,
    io,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use axum::{
    Router,
    body::Body,
    extract::Request,
    response::{IntoResponse, Redirect, Response},
};
use futures_util::{StreamExt, stream};
use http::StatusCode;
use tokio::net::TcpListener;

pub(crate) struct Api {
    address: SocketAddr,
    requests: Arc<AtomicUsize>,
}

impl Api {
    pub(crate) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, requests) = (
            listener.local_addr().unwrap(),
            Arc::<AtomicUsize>::default(),
        );
        let count = requests.clone();
        let app = Router::new().fallback(move |request| {
            count.fetch_add(1, Relaxed);
            answer(request)
        });
        tokio::spawn(axum::serve(listener, app).into_future());
        Self { address, requests }
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub(crate) fn requests(&self) -> usize {
        self.requests.load(Relaxed)
    }
}

/// Longer than what the middleware reads ahead, and than what it can get in one more read.
pub(crate) fn long_text() -> String {
    (0..300_000).map(|number| format!("{number} ")).collect()
}

async fn answer(request: Request) -> Response {
    let start = || stream::iter([io::Result::Ok("start")]);
    match &request.uri().path()[1..] {
        "ok" => "ok".into_response(),
        "long" => long_text().into_response(),
        "moved" => Redirect::to("/ok").into_response(),
        "chunks" => Body::from_stream(start().chain(start())).into_response(),
        "stall" => Body::from_stream(start().chain(stream::pending())).into_response(),
        "hang" => pending().await,
        // Any other path is a status, to be sent with these of the request's headers.
        status => {
            let mut response = (status.parse::<StatusCode>().unwrap(), "text").into_response();
            let is_echoed =
                |name: &str| name.contains("limit") || ["retry-after", "date"].contains(&name);
            for (name, value) in request
                .headers()
                .iter()
                .filter(|(name, _)| is_echoed(name.as_str()))
            {
                response.headers_mut().insert(name, value.clone());
            }
            response
        }
    }
}
