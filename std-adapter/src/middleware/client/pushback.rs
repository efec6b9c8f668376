//! How long a server has asked to be left alone.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{
    HeaderMap, StatusCode,
    header::{DATE, RETRY_AFTER},
};
use httpdate::parse_http_date;
use jiff::{SignedDuration, Timestamp};

/// A number this large is a Unix time, and one a thousand times as large is in milliseconds.
const FIRST_UNIX_TIME: f64 = 1e9;

/// `None` if the response does not say, or not readably.
pub(super) fn pause(status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    // A date is by the server's clock, which need not agree with ours.
    let sent = || text(DATE.as_str()).and_then(|date| parse_http_date(date).ok());
    let time = |text: &str| time_until(text, || sent().unwrap_or_else(SystemTime::now));

    let is_refusal = [
        StatusCode::TOO_MANY_REQUESTS,
        StatusCode::SERVICE_UNAVAILABLE,
    ]
    .contains(&status);
    if let asked @ Some(_) = text(RETRY_AFTER.as_str())
        .filter(|_| is_refusal)
        .and_then(time)
    {
        return asked;
    }
    let resets = headers.iter().filter_map(|(name, value)| {
        let (name, value) = (name.as_str(), value.to_str().ok()?);
        if name == "ratelimit" {
            return listed_resets(value).filter_map(time).max();
        }
        // Such as `x-ratelimit-remaining`, `x-rate-limit-remaining` and `x-ratelimit-remaining-tokens`.
        let is_balance = name.contains("remaining")
            && (name.contains("ratelimit") || name.contains("rate-limit"));
        let reset = (is_balance && is_zero(value)).then(|| name.replace("remaining", "reset"))?;
        time(text(&format!("{reset}-after")).or(text(&reset))?)
    });
    resets.max()
}

fn is_zero(text: &str) -> bool {
    text.trim().parse() == Ok(0.0)
}

/// The times of the spent quotas in a `RateLimit` header: `"a";r=0;t=30, "b";r=7;t=1`, or up to the
/// seventh draft `limit=10, remaining=0, reset=30`.
fn listed_resets(list: &str) -> impl Iterator<Item = &str> {
    fn field<'a>(item: &'a str, names: &[&str]) -> Option<&'a str> {
        let mut fields = item
            .split([';', ','])
            .filter_map(|field| field.trim().split_once('='));
        fields.find_map(|(name, value)| names.contains(&name).then_some(value))
    }
    let reset =
        |item, left, reset| field(item, reset).filter(|_| field(item, left).is_some_and(is_zero));
    let items = list
        .split(',')
        .filter_map(move |item| reset(item, &["r", "a"], &["t", "w"]));
    items.chain(reset(list, &["remaining"], &["reset"]))
}

/// Reads seconds, a Unix time, a date as HTTP or RFC 3339 writes it, or a duration such as `6m0s`.
fn time_until(text: &str, now: impl FnOnce() -> SystemTime) -> Option<Duration> {
    let seconds = |number: f64| Duration::try_from_secs_f64(number).unwrap_or(Duration::MAX);
    let is_number = text
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.');
    let end = match text.parse::<f64>().ok().filter(|_| is_number) {
        Some(number) if number < FIRST_UNIX_TIME => return Some(seconds(number)),
        Some(number) => {
            let unit = if number < 1_000.0 * FIRST_UNIX_TIME {
                1.0
            } else {
                1_000.0
            };
            return Some(
                seconds(number / unit).saturating_sub(now().duration_since(UNIX_EPOCH).ok()?),
            );
        }
        None => match text.parse::<SignedDuration>() {
            Ok(duration) => return duration.try_into().ok(),
            Err(_) => parse_http_date(text).ok().or_else(|| {
                let millis = text.parse::<Timestamp>().ok()?.as_millisecond();
                UNIX_EPOCH.checked_add(Duration::from_millis(millis.try_into().ok()?))
            })?,
        },
    };
    Some(end.duration_since(now()).unwrap_or_default())
}
