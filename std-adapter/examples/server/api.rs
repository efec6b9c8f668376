//! The public routes, behind one layer.
//!
//! They expect one proxy in front, which authenticates the tenant, names it in `X-Tenant` and adds
//! to `X-Forwarded-For`. Without that proxy a client can claim anything, which is handy with curl.

use std::time::Duration;

use axum::{
    Router,
    extract::{Path, Request, State},
    http::{StatusCode, request},
    middleware::map_request_with_state,
    routing::{get, post},
};
use leapstat_std::{
    Engine,
    middleware::{LimitLayer, QuotaHeaders},
};

use super::{
    bank::Bank,
    tenants::{Contract, Tenants},
};

#[derive(Clone)]
struct Tenant {
    name: String,
    contract: Contract,
}

pub(crate) fn routes(engine: &Engine, tenants: Tenants, bank: Bank) -> Router {
    let user = async |Path(id): Path<u64>| format!("user {id}\n");
    let order = async |Path(id): Path<u64>| format!("order {id}\n");
    Router::new()
        .route("/users/{id}", get(user))
        .route("/orders", post(async || StatusCode::CREATED))
        .route("/orders/{id}", get(order).put(order).delete(order))
        .route("/login", post(log_in))
        .route("/pay", get(async move || bank.pay().await))
        .route("/health", get(async || "ok\n"))
        .layer(limits(engine))
        // The last layer runs first.
        .layer(map_request_with_state(tenants, find_tenant))
}

fn limits(engine: &Engine) -> LimitLayer {
    LimitLayer::axum(engine)
        .origin_behind_proxies(1)
        .key("tenant", |request| {
            Some(tenant(request)?.name.as_str().into())
        })
        .key("plan", |request| {
            Some(tenant(request)?.contract.plan.into())
        })
        .key("daily_limit", |request| {
            Some(tenant(request)?.contract.daily_limit?.to_string().into())
        })
        .skip(|request| request.uri.path() == "/health")
        .quota_headers(QuotaHeaders::Draft11)
}

fn tenant(request: &request::Parts) -> Option<&Tenant> {
    request.extensions.get()
}

async fn find_tenant(State(tenants): State<Tenants>, mut request: Request) -> Request {
    if let Some(Ok(name)) = request.headers().get("x-tenant").map(|it| it.to_str())
        && let Some(contract) = tenants.contract(name)
    {
        let name = name.into();
        request.extensions_mut().insert(Tenant { name, contract });
    }
    request
}

async fn log_in(password: String) -> StatusCode {
    // As long as a password's hash takes, so guesses overlap.
    tokio::time::sleep(Duration::from_millis(100)).await;
    match &*password {
        "open sesame" => StatusCode::NO_CONTENT,
        _ => StatusCode::UNAUTHORIZED,
    }
}
