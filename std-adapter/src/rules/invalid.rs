//! Why a rule cannot be enforced.

use leapstat::Window;

pub(super) const MAX_RATE_BUCKETS: usize = 60;
pub(super) const MAX_BREAKER_BUCKETS: usize = 20;
/// In each of a rule's `per`, `when` and `unless`.
pub(super) const MAX_KEYS: usize = 8;
/// Of the name of a rule or of a key.
pub(super) const MAX_LABEL_BYTES: usize = 128;

/// Why a rule cannot be enforced.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidRule {
    /// It names a resource or an origin with the empty string.
    #[error("the name of a resource or origin cannot be empty")]
    EmptyName,
    /// It names one of the engine's own nodes.
    #[error("the name {0:?} is reserved for the engine's own statistics")]
    ReservedName(String),
    /// Its window has more buckets than this.
    #[error("this kind of rule can have at most {0} buckets")]
    TooManyBuckets(usize),
    /// It paces calls over no time at all.
    #[error("the period of a paced rule cannot be zero")]
    ZeroPeriod,
    /// It paces calls over more time than a clock can count.
    #[error("the period of a paced rule can be at most 142 years; use fewer decimal places")]
    PeriodTooLong,
    /// It warms up in less than a second, or in a fraction of one.
    #[error("a warm-up must take a whole number of seconds, at least one")]
    WarmUpPeriod,
    /// It is an inbound rule that paces.
    #[error("an inbound rule never lets a call wait for a turn, so it cannot pace")]
    InboundPacing,
    /// It watches the traffic of the resource that it limits, which would not be exact.
    #[error("a resource cannot be related to itself; give it a rate or concurrency limit")]
    RelatedToItself,
    /// It is a fleet rule that is the default for every resource.
    #[error(
        "a fleet rule cannot be a default; for one budget each, make it inbound and per `resource`"
    )]
    FleetScope,
    /// It is a fleet rule whose rate sets a maximum wait.
    #[error("a fleet rule never lets a call wait, so it takes no maximum wait")]
    FleetPriority,
    /// It is a fleet rule that would share its budget with an earlier one.
    #[error(
        "an earlier fleet rule has the same resource, origin, keys and window; keep the one with the lower limit"
    )]
    FleetTwice,
    /// It is a fleet rule, and the engine has no server to share it through.
    #[error("a fleet rule needs an engine that is connected to a fleet")]
    NoFleet,
    /// Its name is empty, is longer than 128 bytes, or starts with `#`.
    #[error("a rule's name must have from 1 to {MAX_LABEL_BYTES} bytes, and cannot start with `#`")]
    BadName,
    /// An earlier rule has its name.
    #[error("an earlier rule is named {0:?} too")]
    NameTwice(String),
    /// This list of keys has an empty or overlong name, has one twice, or has more than 8.
    #[error(
        "`{0}` takes up to {MAX_KEYS} different keys, with names of 1 to {MAX_LABEL_BYTES} bytes"
    )]
    BadKeys(&'static str),
    /// A condition in this list has no pattern, or has the empty text, which is a missing key.
    #[error("a condition in `{0}` needs at least one value, and none can be empty")]
    EmptyCondition(&'static str),
    /// It says what to count, and is no rate or pace.
    #[error("only a rate or a pace can say what it counts")]
    NothingToCount,
    /// It is an adaptive rule whose floor is 0, or is above its ceiling.
    #[error("the floor must be at least 1, and the ceiling at least the floor")]
    FloorAndCeiling,
    /// It has a queue, and is no concurrency limit.
    #[error("only a concurrency limit can have a queue")]
    NothingToQueueFor,
    /// It says what to do without a key, and has none.
    #[error("only a rule with `per` or `each_origin` can miss a key")]
    NothingToMiss,
    /// The name of its amount is empty, is longer than 128 bytes, or has a space at an end.
    #[error(
        "the name of an amount must have from 1 to {MAX_LABEL_BYTES} bytes, and no space at an end"
    )]
    BadAmount,
    /// It has this setting for choosing a limit, and no number that could be chosen.
    #[error("`{0}` needs a rate, a pace, a month or a fixed concurrency limit")]
    NothingToChoose(&'static str),
    /// Its table of limits is empty, has the empty value, or has a value twice.
    #[error("`limit_by` needs at least one value, and none can be empty or come twice")]
    BadLimits,
    /// It takes its limit from a key that the client sends.
    #[error("a client could choose its own limit through {0:?}; name a key that your program sets")]
    LimitFromClient(String),
}

pub(super) fn fits(window: Window, most: usize) -> Result<(), InvalidRule> {
    require(window.buckets() <= most, InvalidRule::TooManyBuckets(most))
}

pub(super) fn require(holds: bool, otherwise: InvalidRule) -> Result<(), InvalidRule> {
    if holds { Ok(()) } else { Err(otherwise) }
}
