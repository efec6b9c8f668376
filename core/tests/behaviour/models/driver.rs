//! Runs a script of calls on a check and on its model.

use leapstat::{
    Check, Duration, Instant,
    limit::{Exit, Outcome, Retry},
};

use super::{rules::Model, script::Script};

/// Which promises hold for the check under test.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Setting {
    /// One rule. It is exact on any clock, and its retry time is sure.
    Alone,
    /// Several rules. A give-back leaves no trace on a monotonic clock, and after the retry time
    /// a rule can still refuse for a cause that waiting does not cure.
    Combined,
}

/// `unit` scales the clock's steps. `between` runs after each operation, for whatever else the
/// check can read or change.
pub(super) fn drive<C: Check, M: Model>(
    script: &mut Script<'_>,
    (real, mut model): (&C, M),
    setting: Setting,
    unit: Duration,
    between: impl Fn(&mut Script<'_>, &mut M, Instant),
) {
    let mut now = Instant::ZERO;
    let mut held = Vec::new();

    for id in 0.. {
        match script.up_to(7) {
            _ if !script.has_more() => return,
            0..=3 => {
                let mut call = script.call(now, unit);
                let refusal = real.peek(&call).err();
                assert_eq!(refusal, model.judge(&call).err(), "{call:?} in {model:?}");

                let retry = refusal.and_then(|refusal| refusal.retry_after());
                let reachable = retry.filter(|&wait| wait <= Instant::MAX - now);
                if let Some(wait) = reachable.filter(|_| script.one_in(4)) {
                    now = now + wait;
                    call = call.arriving(now);
                    match real.peek(&call).map_err(|refusal| refusal.retry()) {
                        Ok(()) => {}
                        Err(Retry::Unknown | Retry::Never) if setting == Setting::Combined => {}
                        Err(retry) => panic!("{retry:?} after obeying: {call:?} in {model:?}"),
                    }
                }

                let expected = model.judge(&call);
                let answer = real.acquire(&call).map(|(hold, wait)| {
                    held.push((id, call, hold));
                    (wait.duration(), wait.is_borrowed())
                });
                assert_eq!(answer, expected, "{call:?} in {model:?}");
                match answer {
                    Ok(_) => model.admit(id, &call),
                    Err(_) => model.refuse(&call),
                }
            }
            4..=6 if script.one_in(3) || held.is_empty() => {
                now = match setting {
                    Setting::Alone => script.step(now, unit),
                    Setting::Combined => script.step_forward(now, unit),
                };
            }
            4..=6 => {
                let (id, call, hold) = script.take(&mut held).unwrap();
                let success = Outcome::Finished(Exit::success(call.arrival(), now));
                let failure = Outcome::Finished(Exit::failure(call.arrival(), now));
                let unjudged = Exit::unjudged(call.arrival(), now);
                let abandoned = Outcome::Abandoned(script.one_in(2).then_some(unjudged));
                let cancelled = if model.can_cancel(id) {
                    Outcome::Cancelled
                } else {
                    abandoned
                };
                let outcome = script.pick(&[
                    success,
                    success,
                    failure,
                    failure,
                    cancelled,
                    abandoned,
                    Outcome::Finished(unjudged),
                ]);
                real.release(hold, &call, outcome);
                model.end(id, &call, outcome);
            }
            _ => now = script.step_forward(now, unit),
        }
        between(script, &mut model, now);
    }
}
