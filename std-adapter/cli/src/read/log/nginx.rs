//! nginx's `log_format`. It writes a line when the request has ended, and stamps it then.

use super::{
    FormatError, Template,
    field::Field,
    time::{Edge, Spelling, Unit},
};

/// `unset` is what nginx writes for a variable without a value.
pub(super) fn template(format: &str, unset: &'static str) -> Result<Template, FormatError> {
    let format = format.replace("$uri$is_args$args", "$uri_and_args");
    let mut pieces = format.split('$');
    let mut template = Template::default();
    template.push_text(pieces.next().unwrap_or_default());
    for piece in pieces {
        let is_past_name = |it: char| !it.is_ascii_alphanumeric() && it != '_';
        let halves = match piece.strip_prefix('{') {
            Some(braced) => braced.split_once('}'),
            None => Some(piece.split_at(piece.find(is_past_name).unwrap_or(piece.len()))),
        };
        let halves = halves.filter(|(name, _)| !name.is_empty());
        let (name, text) = halves.ok_or_else(|| FormatError::Unfinished(format!("${piece}")))?;
        template.push_value(&format!("${name}"), Some(field_of(name, unset)))?;
        template.push_text(text);
    }
    Ok(template)
}

/// A variable without a meaning of its own is the key of that name.
fn field_of(variable: &str, unset: &'static str) -> Field {
    match variable {
        "time_local" => Field::Time(Edge::End, Spelling::Common),
        "time_iso8601" | "msec" => Field::Time(Edge::End, Spelling::Usual(Unit::Seconds)),
        "request_time" => Field::Duration(Unit::SecondsWithFraction),
        "remote_addr" => Field::Peer,
        "proxy_add_x_forwarded_for" => Field::header("x-forwarded-for"),
        "request" => Field::RequestLine,
        "request_method" => Field::Method,
        "request_uri" => Field::Target,
        "uri" | "document_uri" => Field::DecodedPath,
        "uri_and_args" => Field::DecodedPathAndQuery { no_query: unset },
        "args" | "query_string" => Field::Query,
        "host" => Field::Host,
        "server_name" => Field::ServerName,
        "status" => Field::Status,
        _ => match variable.split_once('_') {
            Some(("http", name)) => Field::header(&name.replace('_', "-")),
            Some(("cookie", name)) => Field::Key(format!("cookie:{name}")),
            Some(("arg", name)) => Field::Key(format!("query:{name}")),
            _ => Field::Key(variable.into()),
        },
    }
}
