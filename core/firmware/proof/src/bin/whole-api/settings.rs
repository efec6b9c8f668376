use leapstat::{Duration, Window, limit::*};
use proof::{any, apart, keep};

use crate::{call, call_each, now, span};

const WINDOW: Window = Window::new(Duration::SECOND, 2);

pub fn call_all() {
    keep(Window::try_new(span(), any(0)));
    call_each!(WINDOW; length(), buckets(), bucket_length());

    keep([
        Rate::per_second(any(0)),
        Rate::per_minute(any(0)),
        Rate::per_hour(any(0)),
        Rate::per_day(any(0)),
    ]);
    call_each!(
        Rate::over(any(0), any(WINDOW));
        strict(), with_max_wait(span()), with_limit(0), limit(), window(), is_strict(), max_wait(),
        with_burst(0), length(), has_buckets(),
    );
    keep(Rate::try_new(any(0), span()));
    keep([
        Pace::per_second(any(0)),
        Pace::per_minute(any(0)),
        Pace::per_hour(any(0)),
        Pace::per_day(any(0)),
    ]);
    call_each!(
        Pace::new(any(0), span());
        with_max_wait(span()), with_limit(0), limit(), period(), max_wait(), with_burst(0), burst(),
    );

    call_each!(Ratio::percent(any(0)); as_per_million());
    keep(BreakerPolicy::error_ratio(Ratio::per_million(any(0))));
    keep(BreakerPolicy::slow_ratio(any(Ratio::ALL), span()));
    call_each!(
        BreakerPolicy::error_count(any(0));
        with_window(WINDOW), with_min_calls(0), with_open_time(span()), with_probe_timeout(span()),
        trigger(), window(), min_calls(), open_time(), probe_timeout(),
    );

    call_each!(
        call();
        arriving(now()), weighing(0), prioritized(), inbound(), remote(), within(span()),
        arrival(), weight(), max_wait(), is_prioritized(), is_inbound(), is_remote(),
    );
    apart(|| Wait::borrowed(span()));
    call_each!(Wait::queued(span()); duration(), is_borrowed(), and(Wait::NONE));
    keep(Exit::failure(now(), now()));
    keep(Exit::unjudged(now(), now()));
    call_each!(Exit::success(now(), now()); time(), response_time(), is_success(), is_failure(), bounced(), is_bounced());
    call_each!(
        Refusal::new(any(Reason::Rate), any(Retry::Never));
        by_rule(0), and(Ok(())), reason(), rule(), retry(), retry_after(),
    );
}
