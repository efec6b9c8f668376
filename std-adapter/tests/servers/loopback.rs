//! HTTP over real connections: axum and hyper as servers, and hyper as a client.

use std::{
    convert::Infallible,
    future::pending,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use axum::{Router, body::Body, routing};
use futures_util::{future::join_all, stream};
use http::{Request, Response, StatusCode};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioIo},
    service::TowerToHyperService,
};
use leapstat_std::{BreakerPolicy, Metric, Policy, Rate, Rule, middleware::LimitLayer};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tower::{Layer, ServiceBuilder, ServiceExt};

use crate::{ABANDONED, FAILED, GOOD, Rig, get, read};

pub(crate) async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub(crate) async fn serve(app: Router) -> SocketAddr {
    let (listener, address) = listen().await;
    let app = app.into_make_service_with_connect_info::<SocketAddr>();
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}

pub(crate) fn client() -> Client<HttpConnector, Body> {
    Client::builder(TokioExecutor::new()).build_http()
}

/// On a connection of its own.
async fn fetch(address: SocketAddr, path: &str) -> Response<String> {
    let request = get(&format!("http://{address}{path}"));
    read(client().request(request).await.unwrap()).await
}

/// A connection that has sent a request, and hangs up when it is dropped.
pub(crate) async fn start_request(address: SocketAddr) -> TcpStream {
    let mut connection = TcpStream::connect(address).await.unwrap();
    let request = b"GET /a HTTP/1.1\r\nhost: test\r\n\r\n";
    connection.write_all(request).await.unwrap();
    connection
}

async fn serve_one_at_a_time(route: routing::MethodRouter) -> (Rig, SocketAddr) {
    let rig = Rig::new([Rule::new("/a", Policy::Concurrency(1))]);
    let address = serve(
        Router::new()
            .route("/a", route)
            .layer(LimitLayer::axum(&rig)),
    )
    .await;
    (rig, address)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn connections_and_servers_share_one_budget() {
    let rig = Rig::built(
        leapstat_std::Engine::builder().max_origin_nodes(1),
        [Rule::new("/users/{id}", Rate::per_second(25)).for_each_origin()],
    );
    let app = || {
        let routes = Router::new().route("/users/{id}", routing::get(async || "ok"));
        routes.layer(LimitLayer::axum(&rig).origin_from_peer())
    };
    let servers = [serve(app()).await, serve(app()).await];

    let request = async |id: usize| fetch(servers[id % 2], &format!("/users/{id}")).await;
    let responses = join_all((0..60).map(request)).await;

    let refused: Vec<_> = responses.iter().filter(|it| it.body() != "ok").collect();
    assert_eq!(refused.len(), 35);
    for response in refused {
        assert_eq!(response.status(), 429);
        assert_eq!(response.headers()["retry-after"], "1");
        assert_eq!(response.body(), "rate limit reached; retry in 1000 ms\n");
    }
    assert!(rig.origin_stats("/users/{id}", "127.0.0.1").is_some());
    rig.advance_ms(1_000);
    assert_eq!(request(0).await.headers()["content-length"], "2");
}

#[tokio::test]
async fn a_client_that_hangs_up_frees_its_place() {
    let (rig, address) = serve_one_at_a_time(routing::get(pending::<()>)).await;
    let connection = start_request(address).await;
    rig.until_running("/a", 1).await;
    assert_eq!(fetch(address, "/a").await.status(), 503);

    drop(connection);
    rig.until_running("/a", 0).await;
    assert_eq!(rig.calls("/a"), ABANDONED);
    rig.enter("/a").unwrap().finish();
}

#[tokio::test]
async fn an_endless_stream_holds_its_place_until_the_client_leaves() {
    let endless = async || Body::from_stream(stream::pending::<Result<String, Infallible>>());
    let (rig, address) = serve_one_at_a_time(routing::get(endless)).await;
    let mut connection = start_request(address).await;
    connection.read_u8().await.unwrap();
    assert_eq!(fetch(address, "/a").await.status(), 503);

    drop(connection);
    rig.until_running("/a", 0).await;
    assert_eq!(rig.calls("/a"), GOOD);
}

#[tokio::test]
async fn a_handler_that_panics_fails_its_call() {
    let handler = async || -> &str { panic!("in a handler") };
    let (rig, address) = serve_one_at_a_time(routing::get(handler)).await;
    start_request(address).await.read_u8().await.unwrap_err();
    rig.until_running("/a", 0).await;
    assert_eq!(rig.calls("/a"), FAILED);
}

#[tokio::test]
async fn hyper_serves_it_without_a_router() {
    let rig = Rig::new([Rule::new("/a", Rate::per_second(1)).for_origin("127.0.0.1")]);
    let layer = LimitLayer::inbound(&rig).origin_from_peer();
    let (listener, address) = listen().await;
    tokio::spawn(async move {
        while let Ok((connection, peer)) = listener.accept().await {
            let service = ServiceBuilder::new()
                .map_request(move |mut request: Request<_>| {
                    request.extensions_mut().insert(peer);
                    request
                })
                .layer(&layer)
                .service_fn(|_| async { Ok::<_, Infallible>(Response::new(String::from("ok"))) });
            let (io, service) = (TokioIo::new(connection), TowerToHyperService::new(service));
            tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(io, service));
        }
    });

    for (path, status) in [("/a", 200), ("/a", 429), ("/b", 200)] {
        assert_eq!(fetch(address, path).await.status(), status);
    }
}

#[tokio::test]
async fn a_clients_breaker_spares_a_failing_server_and_closes_when_it_recovers() {
    let received = Arc::new(AtomicU32::new(0));
    let counter = received.clone();
    let fails_at_first = async move || match counter.fetch_add(1, Relaxed) {
        0..5 => (StatusCode::INTERNAL_SERVER_ERROR, "broken"),
        _ => (StatusCode::OK, "mended"),
    };
    let address = serve(Router::new().fallback(fails_at_first)).await;

    let rig = Rig::new([Rule::new("bank", BreakerPolicy::error_count(4))]);
    let client = LimitLayer::outbound(&rig, "bank").layer(client());
    let statuses = async |requests: usize| {
        let mut statuses = Vec::new();
        for _ in 0..requests {
            let response = client.clone().oneshot(get(&format!("http://{address}/")));
            statuses.push(response.await.unwrap().status().as_u16());
        }
        statuses
    };

    assert_eq!(statuses(7).await, [500, 500, 500, 500, 500, 503, 503]);
    assert_eq!(
        (received.load(Relaxed), rig.count("bank", Metric::Block)),
        (5, 2)
    );
    rig.advance_ms(10_000);
    assert_eq!(statuses(3).await, [200, 200, 200]);
}
