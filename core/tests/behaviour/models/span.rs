//! A rate without buckets against a log of every call.
//!
//! Such a rate may refuse a little early, so the log does not predict its answers. It bounds them
//! from both sides instead.

use leapstat::{
    Call, Check, Duration, Instant, Limit, ManualClock, Persist, Rate, RateLimit,
    limit::{Notice, Outcome, Retry},
    time::ResumableClock,
};

use super::script::Script;

/// Weight that counts at some time from `earliest` to `latest`. Those differ after a step back.
#[derive(Debug)]
struct Logged {
    id: u32,
    earliest: Instant,
    latest: Instant,
    weight: u64,
    is_settlement: bool,
}

#[derive(Debug)]
struct Log {
    length: Duration,
    limit: u32,
    calls: Vec<Logged>,
    /// The latest time that a call has had, or has been told to start at.
    seen: Instant,
    has_changed: bool,
    /// Whether more has been settled than a tally can hold.
    has_lost_debts: bool,
}

impl Log {
    fn weight(&self, counts: impl Fn(&Logged) -> bool) -> u64 {
        let counted = self.calls.iter().filter(|call| counts(call));
        counted.map(|call| call.weight).sum()
    }

    /// No span that ends with the last call holds more than the limit. With what has been settled,
    /// no run of windows holds more than so many limits.
    fn audit_admission(&self) {
        let (end, limit) = (self.calls.last().unwrap().latest, u64::from(self.limit));
        let inside = |call: &Logged| !call.is_settlement && end - call.earliest < self.length;
        assert!(self.weight(inside) <= limit, "{self:?}");
        for first in self.calls.iter().rev().take(40) {
            let windows = (end - first.earliest).as_micros() / self.length.as_micros() + 1;
            let weight = self.weight(|call| call.earliest >= first.earliest);
            let is_repaid = weight <= limit.saturating_mul(windows);
            assert!(
                is_repaid || self.has_changed || self.has_lost_debts,
                "{self:?}"
            );
        }
    }

    /// A call stays counted for little over two windows, at the very worst.
    fn audit_refusal(&self, call: &Call) {
        let ticks = Duration::from_micros(self.length.as_micros() / 8 + 400);
        let longest = self.length + self.length + ticks;
        let used = self.weight(|old| call.arrival() - old.latest < longest);
        let is_excused = self.calls.iter().any(|old| old.is_settlement);
        let is_full = used + u64::from(call.weight()) > self.limit.into();
        assert!(is_full || is_excused, "{call:?} in {self:?}");
    }
}

pub(super) fn check(script: &mut Script<'_>) {
    let length = script.window(2).length();
    let unit = Duration::from_micros(length.as_micros() / script.pick(&[2, 8, 40]));
    let limit = if script.one_in(2) {
        script.limit()
    } else {
        script.amount(60, 32) as u32
    };
    let rate = Rate::new(limit, length).with_max_wait(script.duration(length));
    let (real, settles, steps_back) = (RateLimit::new(rate), script.one_in(3), script.one_in(4));
    let mut log = Log {
        length,
        limit,
        calls: Vec::new(),
        seen: Instant::ZERO,
        has_changed: false,
        has_lost_debts: false,
    };
    let (mut now, mut held, mut borrowed_until) = (Instant::ZERO, Vec::new(), Instant::ZERO);

    for id in 0.. {
        log.seen = log.seen.max(now);
        match script.up_to(63) {
            _ if !script.has_more() => return,
            0..36 => {
                let mut call = script.call(now, unit);
                if script.one_in(4) {
                    call = call.weighing(log.limit / (1 + script.up_to(9) as u32));
                }
                let retry = real.peek(&call).err().and_then(|it| it.retry_after());
                if let Some(wait) = retry.filter(|&it| it < Instant::MAX - now && script.one_in(4))
                {
                    let early = call.arriving(now + wait - Duration::from_micros(1));
                    assert!(real.peek(&early.within(Duration::ZERO)).is_err(), "{log:?}");
                    now = now + wait;
                    call = call.arriving(now);
                    assert_eq!(real.peek(&call), Ok(()), "after obeying: {log:?}");
                }
                let (expected, answer) = (real.peek(&call), real.acquire(&call));
                // The first new tally under another limit has the old ones counted whole.
                if answer.is_err() && expected.is_ok() && log.has_changed {
                    // A borrower may have closed the window before it was refused.
                    match call.is_prioritized() {
                        true => return,
                        false => continue,
                    }
                }
                assert_eq!(
                    answer.as_ref().map(drop).map_err(|it| *it),
                    expected,
                    "{call:?} in {log:?}"
                );
                let (hold, wait) = match answer {
                    Ok(_) if call.weight() == 0 => continue,
                    Ok(admitted) => admitted,
                    Err(refusal) => {
                        assert_eq!(refusal.retry() == Retry::Never, call.weight() > log.limit);
                        if now > borrowed_until + length {
                            log.audit_refusal(&call);
                        }
                        continue;
                    }
                };
                let start = now + wait.duration();
                assert!(
                    start.max(log.seen) >= borrowed_until,
                    "it has overtaken: {log:?}"
                );
                if wait.duration() > Duration::ZERO {
                    borrowed_until = start;
                }
                log.calls.push(Logged {
                    id,
                    earliest: start,
                    latest: start.max(log.seen),
                    weight: call.weight().into(),
                    is_settlement: false,
                });
                log.audit_admission();
                held.push((id, call, hold));
            }
            36..46 => {
                let Some((id, call, mut hold)) = script.take(&mut held) else {
                    continue;
                };
                let most = if settles { 4 * u64::from(limit) } else { 0 };
                let weight = script.up_to(most + u64::from(call.weight())) as u32;
                match weight {
                    0 => real.release(hold, &call, Outcome::Cancelled),
                    _ => real.notify(&mut hold, &call, Notice::Settled(weight, now)),
                }
                let Some(logged) = log.calls.iter_mut().find(|logged| logged.id == id) else {
                    // It is from before a reset.
                    continue;
                };
                logged.weight = weight.min(call.weight()).into();
                let earliest = logged.earliest.min(now);
                log.calls.extend((weight > call.weight()).then(|| Logged {
                    id,
                    earliest,
                    latest: log.seen,
                    weight: (weight - call.weight()).into(),
                    is_settlement: true,
                }));
                log.has_lost_debts |= log.weight(|_| true) > u32::MAX.into();
            }
            46 if script.one_in(2) => {
                (log.limit, log.has_changed) = (script.amount(60, 32) as u32, true);
                real.set_limit(log.limit);
            }
            47 if script.one_in(4) && !settles => {
                real.reset();
                (log.calls, borrowed_until) = (Vec::new(), Instant::ZERO);
            }
            48 => {
                let (clock, mut bytes) = (ManualClock::new(), [0; 75]);
                clock.set(now);
                real.save(&clock, &mut bytes).unwrap();
                let copy = RateLimit::new(rate.with_limit(log.limit));
                let clock = ResumableClock::new(clock);
                copy.restore(&bytes, &clock, Duration::ZERO).unwrap();
                for time in [now, now + unit, now + length] {
                    assert_eq!(copy.available(time), real.available(time), "{log:?}");
                }
            }
            _ if steps_back => now = script.step(now, unit),
            _ => now = script.step_forward(now, unit),
        }
        let available = real.available(now);
        let fits = |weight| real.peek(&Call::at(now).weighing(weight)).is_ok();
        assert!(fits(available), "{now:?} in {log:?}");
        assert!(
            !available.checked_add(1).is_some_and(fits),
            "{now:?} in {log:?}"
        );
    }
}
