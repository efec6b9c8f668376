//! What each request asks for.
//!
//! The query says so, and not the path. So the page's links hold wherever the console is mounted, with or
//! without a final slash, and behind a proxy that adds a prefix.

use std::error::Error;

use bytes::Bytes;
use http::{Method, Request, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    Console,
    access::check_origin,
    alerts::Alerts,
    reply::{Content, Fault},
    rules::{Hitter, RuleList, RuleQuery},
    traffic::{Traffic, TrafficQuery},
};
use crate::{http_keys, rules::MAX_FILE_BYTES};

/// Of any body but the text of an edit.
const MAX_JSON_BYTES: usize = 64 << 10;

const PAGE: &str = include_str!("page/index.html");
const STYLE: &str = include_str!("page/style.css");
const SCRIPT: &str = concat!(
    include_str!("page/dom.js"),
    include_str!("page/format.js"),
    include_str!("page/server.js"),
    include_str!("page/chart.js"),
    include_str!("page/commands.js"),
    include_str!("page/alerts.js"),
    include_str!("page/now.js"),
    include_str!("page/rules.js"),
    include_str!("page/explain.js"),
    include_str!("page/edit.js"),
    include_str!("page/main.js"),
);

type BoxError = Box<dyn Error + Send + Sync>;

pub(super) async fn serve(
    console: Console,
    request: Request<impl Body<Error: Into<BoxError>>>,
) -> Result<Content, Fault> {
    let (head, body) = request.into_parts();
    let parameter = |name| Some(http_keys::query(head.uri.query()?, name)?.into_owned());
    let Some(call) = parameter("api") else {
        return file(&head.method, parameter("file").as_deref());
    };
    check_origin(&head)?;
    console.shared.token.check(&head.headers)?;
    if head.method != Method::POST {
        return Err(Fault::bad_input("each call of the console is a POST"));
    }
    let is_edit = matches!(&*call, "preview" | "apply");
    let body = read(
        body,
        if is_edit {
            MAX_FILE_BYTES
        } else {
            MAX_JSON_BYTES
        },
    )
    .await?;
    let version = parameter("version").unwrap_or_default();

    // It may read every resource, write a file, or wait for a fleet's server. The request's span may
    // say who sent a command.
    let span = tracing::Span::current();
    let task = tokio::task::spawn_blocking(move || {
        span.in_scope(|| answer(&console, &call, &version, &body))
    });
    (task.await).map_err(|error| Fault::new(StatusCode::INTERNAL_SERVER_ERROR, error))?
}

/// The page's own files say nothing about the engine, so they need no token.
fn file(method: &Method, name: Option<&str>) -> Result<Content, Fault> {
    let (kind, text) = match (method, name) {
        (&Method::GET | &Method::HEAD, None) => ("text/html; charset=utf-8", PAGE),
        (&Method::GET, Some("style")) => ("text/css; charset=utf-8", STYLE),
        (&Method::GET, Some("script")) => ("text/javascript; charset=utf-8", SCRIPT),
        _ => {
            return Err(Fault::new(
                StatusCode::NOT_FOUND,
                "the console has no such page",
            ));
        }
    };
    let bytes = text.into();
    Ok(Content { kind, bytes })
}

async fn read(body: impl Body<Error: Into<BoxError>>, most: usize) -> Result<Bytes, Fault> {
    match Limited::new(body, most).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(Fault::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format_args!("the request can have at most {} KiB", most >> 10),
        )),
        Err(error) => Err(Fault::bad_input(format_args!(
            "cannot read the request: {error}"
        ))),
    }
}

fn answer(console: &Console, call: &str, version: &str, body: &[u8]) -> Result<Content, Fault> {
    Ok(match call {
        "refresh" => Content::json(&console.refresh(&parse(body)?)),
        "example" => Content::json(&console.example(&parse(body)?)?),
        "explain" => Content::json(&console.explain(parse(body)?)?),
        "command" => Content::json(&console.command(&parse(body)?)?),
        "source" => Content::json(&console.source()?),
        "preview" => Content::json(&console.preview(body)?),
        "apply" => Content::json(&console.apply(version, body)?),
        _ => {
            return Err(Fault::new(
                StatusCode::NOT_FOUND,
                "the console has no such call",
            ));
        }
    })
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Fault> {
    serde_json::from_slice(body)
        .map_err(|error| Fault::bad_input(format_args!("bad request: {error}")))
}

/// The parts of a refresh that the page is showing.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RefreshQuery {
    traffic: Option<TrafficQuery>,
    rules: Option<RuleQuery>,
}

#[derive(Serialize)]
struct Refresh {
    takes_commands: bool,
    alerts: Alerts,
    traffic: Option<Traffic>,
    most_refused: Option<Vec<Hitter>>,
    rules: Option<RuleList>,
}

impl Console {
    fn refresh(&self, query: &RefreshQuery) -> Refresh {
        Refresh {
            takes_commands: self.takes_commands,
            alerts: self.alerts(),
            traffic: query.traffic.as_ref().map(|query| self.traffic(query)),
            most_refused: query.traffic.as_ref().map(|_| self.most_refused()),
            rules: query.rules.as_ref().map(|query| self.rule_list(query)),
        }
    }

    /// Every command goes through here, so that each needs permission and is traced.
    pub(super) fn obey<T>(
        &self,
        command: &str,
        subject: &dyn std::fmt::Debug,
        work: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let result = match self.takes_commands {
            true => work(),
            false => Err(Fault::new(
                StatusCode::FORBIDDEN,
                "this console is read-only",
            )),
        };
        match &result {
            Ok(_) => tracing::info!(target: "leapstat", command, ?subject, "console command done"),
            Err(Fault { error, .. }) => {
                tracing::warn!(target: "leapstat", command, ?subject, error, "console command refused");
            }
        }
        result
    }
}
