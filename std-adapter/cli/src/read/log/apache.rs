//! Apache's `LogFormat`. Its times are those at which a request arrived, unless they say `end:`.

use chrono::format::StrftimeItems;

use super::{
    FormatError, Template,
    field::Field,
    time::{Edge, Spelling, Unit},
};

pub(super) fn template(format: &str) -> Result<Template, FormatError> {
    let format = format.replace("%U%q", "%{q}U");
    let (mut template, mut rest) = (Template::default(), format.as_str());
    while let Some(start) = rest.find('%') {
        template.push_text(&rest[..start]);
        let directive = &rest[start..];
        let parts = split_directive(directive);
        let (argument, letter, after) =
            parts.ok_or_else(|| FormatError::Unfinished(directive.into()))?;
        let name = &directive[..directive.len() - after.len()];
        match letter {
            "%" => template.push_text("%"),
            "t" => push_time(&mut template, name, argument)?,
            _ => template.push_value(name, field_of(name, argument, letter)?)?,
        }
        rest = after;
    }
    template.push_text(rest);
    Ok(template)
}

/// The argument, the letter and what follows, in such as `%!200,304{Referer}i`.
fn split_directive(directive: &str) -> Option<(&str, &str, &str)> {
    let is_modifier = |it: char| it.is_ascii_digit() || "<>!,".contains(it);
    let rest = directive[1..].trim_start_matches(is_modifier);
    let (argument, rest) = match rest.strip_prefix('{') {
        Some(braced) => braced.split_once('}')?,
        None => ("", rest),
    };
    let (letter, after) = rest.split_at_checked(if rest.starts_with('^') { 3 } else { 1 })?;
    Some((argument, letter, after))
}

fn field_of(name: &str, argument: &str, letter: &str) -> Result<Option<Field>, FormatError> {
    Ok(Some(match (letter, argument) {
        ("a" | "h", _) => Field::Peer,
        ("r", _) => Field::RequestLine,
        ("m", _) => Field::Method,
        ("U", "q") => Field::DecodedPathAndQuery { no_query: "" },
        ("U", _) => Field::DecodedPath,
        ("q", _) => Field::Query,
        ("V", _) => Field::Host,
        ("v", _) => Field::ServerName,
        ("s", _) => Field::Status,
        ("D", _) => Field::Duration(Unit::Micros),
        ("T", "") => Field::Duration(Unit::Seconds),
        ("T", unit) => {
            Field::Duration(Unit::named(unit).ok_or_else(|| FormatError::UnknownTime(name.into()))?)
        }
        ("i", header) => Field::header(header),
        ("C", cookie) => Field::Key(format!("cookie:{cookie}")),
        ("e" | "n", variable) => Field::Key(variable.into()),
        _ => return Ok(None),
    }))
}

/// A time can come in parts, as in `%{%d/%b/%Y %T}t.%{msec_frac}t %{%z}t`, which make one pattern.
fn push_time(template: &mut Template, name: &str, argument: &str) -> Result<(), FormatError> {
    let (edge, argument) = match argument.split_once(':').unwrap_or((argument, "")) {
        ("begin", rest) => (Edge::Start, rest),
        ("end", rest) => (Edge::End, rest),
        _ => (Edge::Start, argument),
    };
    let time = |spelling| Some(Field::Time(edge, spelling));
    let mut pattern = match argument {
        "" => {
            template.push_text("[");
            template.push_value(name, time(Spelling::Common))?;
            template.push_text("]");
            return Ok(());
        }
        "msec" => return template.push_value(name, time(Spelling::Usual(Unit::Millis))),
        "usec" => return template.push_value(name, time(Spelling::Usual(Unit::Micros))),
        "sec" => "%s",
        "msec_frac" => "%3f",
        "usec_frac" => "%6f",
        pattern => pattern,
    }
    .to_owned();
    let is_earlier_part = |field: &Field, between: &str| {
        matches!(field, Field::Time(other, Spelling::Pattern(_)) if *other == edge)
            && between.len() <= 1
    };
    if let Some((Field::Time(_, Spelling::Pattern(earlier)), between)) =
        template.pop_if(is_earlier_part)
    {
        pattern = earlier + &between + &pattern;
    }
    if StrftimeItems::new(&pattern).parse().is_err() {
        return Err(FormatError::UnknownTime(name.into()));
    }
    template.push_value(name, time(Spelling::Pattern(pattern)))
}
