//! What a check is told about a call, from its arrival to its end.

use crate::time::{Duration, Instant};

/// Declares a choice that is wider than a `bool`, so that the struct that holds it has no padding.
///
/// The compiler copies padding in odd pieces, and each such copy stalls a large processor for as
/// long as a whole rate check takes.
macro_rules! wide_choice {
    ($name:ident: $width:ident { $default:ident, $($other:ident),+ }) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[repr($width)]
        enum $name {
            #[default]
            $default,
            $($other,)+
        }
    };
}

wide_choice!(Priority: u16 { Ordinary, Prioritized });
wide_choice!(Direction: u16 { Outbound, Inbound, Remote });
wide_choice!(WaitKind: usize { Queued, Borrowed });
wide_choice!(Verdict: usize { Unknown, Success, Failure });

/// One request to use a resource.
///
/// ```
/// use leapstat::{Call, Duration, Instant};
///
/// let alarm = Call::at(Instant::ZERO).weighing(3).prioritized().within(Duration::SECOND);
/// assert_eq!(alarm.weight(), 3);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use]
pub struct Call {
    arrival: Instant,
    max_wait: Duration,
    weight: u32,
    priority: Priority,
    direction: Direction,
}

impl Call {
    /// An ordinary outbound call of weight 1, willing to wait as long as the limits allow.
    #[inline]
    pub const fn at(arrival: Instant) -> Self {
        Self {
            arrival,
            max_wait: Duration::MAX,
            weight: 1,
            priority: Priority::Ordinary,
            direction: Direction::Outbound,
        }
    }

    /// The same call, arriving at another time.
    #[inline]
    pub const fn arriving(self, arrival: Instant) -> Self {
        Self { arrival, ..self }
    }

    /// Counts as `weight` calls for rates and statistics.
    #[inline]
    pub const fn weighing(self, weight: u32) -> Self {
        Self { weight, ..self }
    }

    /// May wait for the next room when a rate limit is full, and is the last to be refused
    /// by an [`AdaptiveLimit`](super::AdaptiveLimit).
    #[inline]
    pub const fn prioritized(mut self) -> Self {
        self.priority = Priority::Prioritized;
        self
    }

    /// Comes from outside, so [`Inbound`](super::Inbound) checks and observers apply to it.
    #[inline]
    pub const fn inbound(mut self) -> Self {
        self.direction = Direction::Inbound;
        self
    }

    /// Goes out to a server that limits it too, and that may see it a little late.
    ///
    /// Calls that start a window apart can then arrive closer together. So for such a call, a rate
    /// without buckets has a window that is longer by about 1/32. That margin is at most a second, or
    /// one step of the rate's own rounding.
    #[inline]
    pub const fn remote(mut self) -> Self {
        self.direction = Direction::Remote;
        self
    }

    /// Is refused rather than told to wait longer than `max_wait`.
    #[inline]
    pub const fn within(self, max_wait: Duration) -> Self {
        Self { max_wait, ..self }
    }

    /// When it arrived.
    #[inline]
    pub const fn arrival(&self) -> Instant {
        self.arrival
    }

    /// How many calls it counts as.
    #[inline]
    pub const fn weight(&self) -> u32 {
        self.weight
    }

    /// The longest wait that it accepts.
    #[inline]
    pub const fn max_wait(&self) -> Duration {
        self.max_wait
    }

    /// Whether it is [prioritized](Self::prioritized).
    #[inline]
    pub const fn is_prioritized(&self) -> bool {
        matches!(self.priority, Priority::Prioritized)
    }

    /// Whether it comes from outside.
    #[inline]
    pub const fn is_inbound(&self) -> bool {
        matches!(self.direction, Direction::Inbound)
    }

    /// Whether it is [remote](Self::remote).
    #[inline]
    pub const fn is_remote(&self) -> bool {
        matches!(self.direction, Direction::Remote)
    }
}

/// How long an admitted call must wait, from its arrival, before it starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Wait {
    duration: Duration,
    kind: WaitKind,
}

impl Wait {
    /// Start at once.
    pub const NONE: Self = Self::queued(Duration::ZERO);

    /// A wait for the call's turn.
    #[inline]
    pub const fn queued(duration: Duration) -> Self {
        Self {
            duration,
            kind: WaitKind::Queued,
        }
    }

    /// A wait for room that a rate has yet to free, which the call gets before any other.
    #[inline]
    pub const fn borrowed(duration: Duration) -> Self {
        Self {
            duration,
            kind: WaitKind::Borrowed,
        }
    }

    /// How long it lasts.
    #[inline]
    pub const fn duration(self) -> Duration {
        self.duration
    }

    /// Whether the call has taken room that a rate has yet to free.
    #[inline]
    pub const fn is_borrowed(self) -> bool {
        matches!(self.kind, WaitKind::Borrowed)
    }

    /// The wait that satisfies both.
    #[inline]
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            duration: self.duration.max(other.duration),
            kind: if self.is_borrowed() {
                self.kind
            } else {
                other.kind
            },
        }
    }
}

/// What a check is told about an admitted call before it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Notice {
    /// Its wait is over.
    Started,
    /// At this time its true weight has turned out to be this. It comes at most once.
    Settled(u32, Instant),
}

/// How an admitted call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Outcome {
    /// It never started: a later check refused it, or it was dropped while waiting.
    /// Its quota or its turn is given back.
    Cancelled,
    /// It started, and was given up without a result. It is neither a success nor a failure.
    ///
    /// It has an [unjudged](Exit::unjudged) exit, unless its time is unknown or tells nothing.
    Abandoned(Option<Exit>),
    /// It ran to its end.
    Finished(Exit),
}

/// When a call ended, how long it took, and whether it went well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Exit {
    time: Instant,
    response_time: Duration,
    verdict: Verdict,
    is_bounced: bool,
}

impl Exit {
    /// Work that ran from `start` to `end` and succeeded.
    #[inline]
    pub fn success(start: Instant, end: Instant) -> Self {
        Self {
            time: end,
            response_time: end - start,
            verdict: Verdict::Success,
            is_bounced: false,
        }
    }

    /// Work that ran from `start` to `end` and failed.
    #[inline]
    pub fn failure(start: Instant, end: Instant) -> Self {
        Self {
            verdict: Verdict::Failure,
            ..Self::success(start, end)
        }
    }

    /// Work that ran from `start` to `end`, and of which nobody has said whether it succeeded.
    #[inline]
    pub fn unjudged(start: Instant, end: Instant) -> Self {
        Self {
            verdict: Verdict::Unknown,
            ..Self::success(start, end)
        }
    }

    /// The same, for a call that its backend has turned away as too many, as by a 429 or a 503.
    #[inline]
    #[must_use]
    pub const fn bounced(self) -> Self {
        Self {
            is_bounced: true,
            ..self
        }
    }

    /// Whether it was [bounced](Self::bounced).
    #[inline]
    pub const fn is_bounced(&self) -> bool {
        self.is_bounced
    }

    /// When it ended.
    #[inline]
    pub const fn time(&self) -> Instant {
        self.time
    }

    /// How long the work took, waiting excluded.
    #[inline]
    pub const fn response_time(&self) -> Duration {
        self.response_time
    }

    /// Whether it is known to have succeeded.
    #[inline]
    pub const fn is_success(&self) -> bool {
        matches!(self.verdict, Verdict::Success)
    }

    /// Whether it is known to have failed.
    #[inline]
    pub const fn is_failure(&self) -> bool {
        matches!(self.verdict, Verdict::Failure)
    }
}
