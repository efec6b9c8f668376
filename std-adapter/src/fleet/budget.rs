//! One count on the server, and the key that instances find it by.

use std::fmt::Write;

use leapstat::Duration;
use sha2::{Digest, Sha256};

use crate::rules::FleetRate;

/// Whose calls a state of a fleet rule counts.
#[derive(Clone, Copy)]
pub(crate) struct Owner<'a> {
    pub(crate) resource: &'a str,
    /// The origin that the rule names.
    pub(crate) origin: Option<&'a str>,
    /// All else that sets the rule apart.
    pub(crate) mark: Option<&'a str>,
    /// Of the rule's keys, in order.
    pub(crate) values: &'a [&'a str],
}

pub(super) struct Budget {
    pub(super) key: Box<str>,
    /// Zero for calendar months.
    pub(super) bucket_length: Duration,
    pub(super) buckets: u32,
    pub(super) offers_credit: bool,
    /// Whether the fleet would long miss a lease that an instance takes with it in a crash.
    is_long: bool,
}

impl Budget {
    pub(super) fn new(prefix: &str, owner: Owner<'_>, rate: FleetRate) -> Self {
        Self::with_key(format!("{prefix}:{}", name(owner, rate)), rate)
    }

    pub(super) fn with_key(key: String, fleet_rate: FleetRate) -> Self {
        let (rate, window) = (fleet_rate.rate(), fleet_rate.rate().window());
        Self {
            key: key.into(),
            bucket_length: match fleet_rate.is_monthly() {
                true => Duration::ZERO,
                false => window.bucket_length(),
            },
            buckets: window.buckets() as u32 + u32::from(rate.is_strict()),
            offers_credit: !rate.is_strict(),
            is_long: window.length() > Duration::from_secs(60),
        }
    }

    /// What divides an instance's part of the spare room, and what divides the limit to give its
    /// largest lease. A lease that is slow to come back must be small.
    pub(super) fn divisors(&self, is_on_demand: bool) -> (u32, u32) {
        match (self.is_long, is_on_demand) {
            (true, _) => (10, 100),
            (false, true) => (4, 4),
            (false, false) => (1, 1),
        }
    }
}

/// The key after its prefix. It names all that instances must agree on.
fn name(owner: Owner<'_>, fleet_rate: FleetRate) -> String {
    let rate = fleet_rate.rate();
    let window = if fleet_rate.is_monthly() {
        "month".into()
    } else {
        let strict = if rate.is_strict() { "/strict" } else { "" };
        let (length, buckets) = (rate.window().length(), rate.window().buckets());
        format!("{length}/{buckets}{strict}")
    };
    let (resource, origin) = (owner.resource, owner.origin.unwrap_or_default());
    let Some(mark) = owner.mark else {
        // The resource's length keeps any two pairs of names apart.
        return format!("v1:{window}:{}:{resource}:{origin}", resource.len());
    };
    // Callers choose the values, which can be long, secret, or made to collide under a weaker hash.
    let mut digest = Sha256::new();
    for part in [resource, origin, mark].iter().chain(owner.values) {
        digest.update((part.len() as u64).to_be_bytes());
        digest.update(part);
    }
    let mut name = format!("v2:{window}:");
    for byte in &digest.finalize()[..16] {
        let _ = write!(name, "{byte:02x}");
    }
    name
}
