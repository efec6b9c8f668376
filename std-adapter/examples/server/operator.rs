//! The operator's routes. They ask for no password, so they get a loopback port of their own.
//!
//! Commands are `PUT`s, which a browser does not send for another site's page.

use std::collections::BTreeMap;

use axum::{
    Json, Router,
    extract::{Path, RawQuery, State},
    http::StatusCode,
    routing::{get, put},
};
use leapstat_std::{ControlError, Engine, RefusedKeys};
use serde_json::{Value, json};

use super::tenants::{Contract, PLANS, Tenants};

type Answer<T> = Result<T, (StatusCode, String)>;

pub(crate) fn routes(engine: &Engine, tenants: Tenants) -> Router {
    Router::new()
        .route("/rules/{name}/most-refused", get(most_refused))
        .route("/rules/{name}/{command}", put(command))
        .with_state(engine.clone())
        .route("/tenants/{name}/{plan}", put(sign))
        .with_state(tenants)
}

async fn most_refused(
    State(engine): State<Engine>,
    Path(name): Path<String>,
) -> Answer<Json<Value>> {
    let row = |worst: &RefusedKeys| {
        let keys = BTreeMap::from_iter(worst.keys());
        json!({ "keys": keys, "refusals": worst.refusals() })
    };
    let worst = engine.rule(&name).most_refused().map_err(explain)?;
    Ok(Json(worst.iter().map(row).collect()))
}

/// The query holds the keys, as in `/rules/day/reset?tenant=t0`.
async fn command(
    State(engine): State<Engine>,
    Path((name, command)): Path<(String, String)>,
    RawQuery(query): RawQuery,
) -> Answer<StatusCode> {
    let query = query.unwrap_or_default();
    let pairs = Vec::from_iter(form_urlencoded::parse(query.as_bytes()));
    let keys = Vec::from_iter(pairs.iter().map(|(name, value)| (&**name, &**value)));
    let rule = engine.rule(&name);
    let result = match &*command {
        "reset" => rule.reset(&keys),
        "hold-open" => rule.hold_open(&keys),
        "hold-closed" => rule.hold_closed(&keys),
        "release" => rule.release(&keys),
        _ => return Err(expected(&["reset", "hold-open", "hold-closed", "release"])),
    };
    result.map(|()| StatusCode::NO_CONTENT).map_err(explain)
}

/// A deal goes in the query, as in `/tenants/t0/pro?daily_limit=800`.
async fn sign(
    State(tenants): State<Tenants>,
    Path((name, plan)): Path<(String, String)>,
    RawQuery(query): RawQuery,
) -> Answer<StatusCode> {
    let known = PLANS.into_iter().find(|&known| known == plan);
    let limit = |query: String| {
        let limit = query
            .strip_prefix("daily_limit=")
            .and_then(|it| it.parse().ok());
        limit.ok_or((
            StatusCode::BAD_REQUEST,
            "expected daily_limit=NUMBER\n".into(),
        ))
    };
    let (plan, daily_limit) = (
        known.ok_or_else(|| expected(&PLANS))?,
        query.map(limit).transpose()?,
    );
    tenants.sign(name, Contract { plan, daily_limit });
    Ok(StatusCode::NO_CONTENT)
}

fn expected(words: &[&str]) -> (StatusCode, String) {
    let message = format!("expected one of: {}\n", words.join(", "));
    (StatusCode::NOT_FOUND, message)
}

fn explain(error: ControlError) -> (StatusCode, String) {
    let status = match error {
        ControlError::NoSuchRule(_) => StatusCode::NOT_FOUND,
        _ => StatusCode::BAD_REQUEST,
    };
    (status, format!("{error}\n"))
}
