//! How calls can wait for each policy.

use leapstat::{Duration, Pace, Reason, limit::detached::Scaled};

use crate::rules::{Period, Policy, Rule, is_bucket};

/// What a call waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Opening {
    /// Room in a window. Only a patient call waits for that, or for a short time a prioritized one.
    Room,
    /// Its turn in an even pace.
    Turn,
    /// A turn whose time depends on when it was asked for, so that a call takes it on arrival.
    BookedTurn,
    /// The end of another call.
    Place,
}

#[derive(Clone, Copy)]
pub(crate) struct Queue {
    pub(crate) opening: Opening,
    /// The longest wait of a call that is not patient.
    pub(crate) max_wait: Duration,
    /// Why a call is refused when that is not enough.
    pub(crate) reason: Reason,
}

impl Queue {
    pub(crate) const fn for_patient_calls(reason: Reason) -> Self {
        Self {
            opening: Opening::Room,
            max_wait: Duration::ZERO,
            reason,
        }
    }

    /// Whether a call that is neither patient nor prioritized can wait in it.
    pub(crate) fn is_for_all(self) -> bool {
        self.max_wait > Duration::ZERO && self.opening != Opening::Room
    }

    /// `None` if no call can wait for `rule`.
    pub(crate) fn of(rule: &Rule) -> Option<Self> {
        let (opening, max_wait, reason) = match rule.policy() {
            // As in Sentinel, a borrower's wait must stay below the maximum.
            Policy::Rate(rate) => {
                let below = Duration::from_micros(rate.max_wait().as_micros().saturating_sub(1));
                (Opening::Room, below, Reason::Rate)
            }
            Policy::Pace(pace) if is_bucket(pace) => (Opening::Turn, Duration::ZERO, Reason::Rate),
            Policy::Pace(pace) => (Opening::Turn, pace.max_wait(), Reason::Pacing),
            Policy::WarmUp(ramp) if ramp.max_wait().is_some() => {
                (Opening::BookedTurn, ramp.max_wait()?, Reason::Pacing)
            }
            Policy::Concurrency(_) | Policy::Adaptive(_) => {
                (Opening::Place, rule.queue(), Reason::Concurrency)
            }
            policy => {
                return policy
                    .period()
                    .map(|_| Self::for_patient_calls(Reason::Rate));
            }
        };
        Some(Self {
            opening,
            max_wait,
            reason,
        })
    }
}

/// The least time for which so much weight delays the calls behind it, under `policy` with `limit`.
pub(crate) fn delay_of(policy: &Policy, limit: u32, weight: u64) -> Duration {
    let paced = |pace: Pace| pace.delay_of(weight.try_into().unwrap_or(u32::MAX));
    match (policy, policy.period()) {
        (Policy::Pace(pace), _) => paced(pace.scaled_to(limit)),
        (Policy::WarmUp(ramp), _) if ramp.max_wait().is_some() => paced(Pace::per_second(limit)),
        (_, Some(Period::Fixed(window))) => {
            let windows = weight.checked_div(limit.into()).unwrap_or(0);
            Duration::from_micros(window.as_micros().saturating_mul(windows))
        }
        _ => Duration::ZERO,
    }
}
