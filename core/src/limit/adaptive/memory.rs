//! What the controller remembers from one step to the next, in words that start as zero.

use super::{
    fixed::Fixed,
    tally::{Latency, Tally},
};
use crate::{atomic::Relaxed, limit::detached::Word, time::Instant};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    /// Nothing is refused.
    #[default]
    Open,
    /// A queue seems to have formed, and the limit holds it down.
    Held,
    /// The limit follows the queue.
    Steady,
    /// The limit is lowered for a moment, to see how long a call takes without a queue.
    Trial,
    /// No call succeeds.
    Stalled,
}

/// Moves values between fields and successive words.
trait Stored {
    const WORDS: usize = 1;

    fn visit(&mut self, exchange: &mut impl FnMut(u64) -> u64);
}

macro_rules! stored {
    ($($type:ty: |$value:ident| $encode:expr, $decode:expr;)+) => {$(
        impl Stored for $type {
            fn visit(&mut self, exchange: &mut impl FnMut(u64) -> u64) {
                let $value = *self;
                let $value = exchange($encode);
                *self = $decode;
            }
        }
    )+};
}

stored! {
    u64: |value| value, value;
    Fixed: |value| value.0, Fixed(value);
    Instant: |value| value.as_micros(), Instant::from_micros(value);
    Phase: |value| value as u64, match value {
        0 => Phase::Open,
        1 => Phase::Held,
        2 => Phase::Steady,
        3 => Phase::Trial,
        _ => Phase::Stalled,
    };
}

macro_rules! stored_fields {
    ($type:ty: $($field:ident: $field_type:ty),+) => {
        impl Stored for $type {
            const WORDS: usize = 0 $(+ <$field_type>::WORDS)+;

            fn visit(&mut self, exchange: &mut impl FnMut(u64) -> u64) {
                $(self.$field.visit(exchange);)+
            }
        }
    };
}

stored_fields!(Latency: cost: Fixed, typical: Fixed);
stored_fields!(Tally:
    successes: Fixed, refusals: Fixed, time: Fixed, logarithms: Fixed, held: Fixed, elapsed: Fixed);

macro_rules! memory {
    ($($(#[$about:meta])* $field:ident: $type:ty,)+) => {
        #[derive(Debug, Default)]
        pub(super) struct Memory {
            $($(#[$about])* pub(super) $field: $type,)+
        }

        stored_fields!(Memory: $($field: $type),+);
    };
}

memory! {
    phase: Phase,
    limit: Fixed,
    last_step: Instant,

    /// The latency when nothing queues.
    base: Latency,
    /// How many measurements agree on the base. Zero while it is a guess.
    trust: Fixed,
    /// The calls in flight when the long window began, and the fewest during the short one.
    at_start: Fixed,
    least: Fixed,
    /// The calls in flight when they last grew for a good reason, and the time for each success then.
    mark: Fixed,
    time_at_mark: Fixed,
    /// That time in the last window, if they grew in it.
    time_before: Fixed,
    /// The time between successes when the base was measured. Zero until anything is known of that.
    gap_at_base: Fixed,
    last_success: Instant,
    /// How many more calls have bounced lately than a fifth of all.
    bounces: Fixed,
    /// The limit for which the base is known to hold. Until there is one, it is 0 while refusing has not been
    /// seen to help, 1 once a hold has, and 2 once a trial has.
    anchor: Fixed,
    /// Places held by calls that do not end, such as streams.
    stuck: Fixed,

    /// The calls of the short and of the long window.
    recent: Tally,
    long: Tally,
    /// Calls count for them from this time on, and once `leftovers` have succeeded.
    count_from: Instant,
    leftovers: Fixed,
    /// How many more of the latest successes have seen a crowd than have not.
    crowded_for: Fixed,
    /// Likewise, for a limit that is mostly unused.
    slack_for: Fixed,

    /// The long windows so far, the age at which a trial is due, and that since the last one.
    age: Fixed,
    trial_at: Fixed,
    trial_interval: Fixed,
    /// As they were before a trial, or a stall, last lowered the limit.
    limit_before: Fixed,
    gap_before: Fixed,
    typical_before: Fixed,

    /// If no call has succeeded by this time, the limit is halved. Zero after a success.
    stall_at: Instant,
    patience: Fixed,
    /// In a stall, a call may start while fewer than this are in flight, whatever the limit.
    scouting: u64,
}

/// The caller has `words` to itself, and orders its use of them after the last.
impl Memory {
    pub(super) const WORDS: usize = <Self as Stored>::WORDS;

    pub(super) fn load(&mut self, words: &[Word]) {
        let mut words = words.iter();
        self.visit(&mut |_| words.next().map_or(0, |word| word.load(Relaxed)));
    }

    pub(super) fn store(&mut self, words: &[Word]) {
        let mut words = words.iter();
        self.visit(&mut |value| {
            if let Some(word) = words.next() {
                word.store(value, Relaxed);
            }
            value
        });
    }
}
