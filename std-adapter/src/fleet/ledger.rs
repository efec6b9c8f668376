//! A count on the server: the key that instances find it by, and the shape of its window.

use std::fmt::Write;

use leapstat::Duration;
use sha2::{Digest, Sha256};

use super::Fleet;
use crate::{
    rules::{FleetRate, INBOUND, Rule, Scope},
    store::Key,
};

/// A longer window's ledger has no time to live, so that a server that is short of memory keeps it.
const LONGEST_WITH_TTL: Duration = Duration::from_secs(60);

/// A window, as the script takes it.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) struct Shape {
    pub(super) window: Duration,
    /// Of a bucket, or without any of the window. Zero is a calendar month.
    pub(super) length: Duration,
    /// Zero if the limit holds in any span.
    pub(super) buckets: u32,
    /// How much longer such a window is, since a call starts only when its answer has arrived.
    pub(super) margin: Duration,
    /// The length of the buckets in which earlier releases have counted it.
    pub(super) old_bucket: Duration,
    pub(super) is_long: bool,
}

impl Shape {
    /// For the exchanges that count nothing.
    pub(super) const NONE: Self = Self {
        window: Duration::SECOND,
        length: Duration::SECOND,
        buckets: 0,
        margin: Duration::ZERO,
        old_bucket: Duration::SECOND,
        is_long: false,
    };

    fn new(fleet_rate: FleetRate, timeout: Duration) -> Self {
        let (rate, window) = (fleet_rate.rate(), fleet_rate.rate().window());
        let (length, buckets) = match rate.has_buckets() {
            _ if fleet_rate.is_monthly() => (Duration::ZERO, 1),
            true => (
                window.bucket_length(),
                window.buckets() as u32 + u32::from(rate.is_strict()),
            ),
            false => (rate.length(), 0),
        };
        Self {
            window: rate.length(),
            length,
            buckets,
            margin: timeout.min(Duration::from_micros(rate.length().as_micros() / 50)),
            old_bucket: window.bucket_length(),
            is_long: rate.length() > LONGEST_WITH_TTL,
        }
    }
}

/// The ledgers of one rule: one for each combination of its keys' values.
pub(crate) struct Ledgers {
    pub(super) shape: Shape,
    /// The same for all rules that have the same ledgers.
    pub(super) id: Key,
    /// The whole key if there is only one, and otherwise all before the digest.
    start: String,
    /// Of all that tells the rule from others.
    identity: Option<Sha256>,
}

fn add(digest: &mut Sha256, part: &str) {
    digest.update((part.len() as u64).to_be_bytes());
    digest.update(part);
}

impl Ledgers {
    /// The keys name all that instances must agree on. Servers keep them, so they must never change.
    pub(super) fn new(fleet: &Fleet, rule: &Rule, fleet_rate: FleetRate) -> Self {
        let (rate, prefix) = (fleet_rate.rate(), &fleet.key_prefix);
        let window = match (fleet_rate.is_monthly(), rate.window()) {
            (true, _) => "month".into(),
            (false, window) if rate.is_strict() => {
                format!("{}/{}/strict", window.length(), window.buckets())
            }
            (false, window) => format!("{}/{}", window.length(), window.buckets()),
        };
        let resource = match rule.scope() {
            Scope::Resource(name) => name,
            Scope::Default | Scope::Inbound => INBOUND,
        };
        let origin = rule.origins().name().unwrap_or_default();
        let identity = rule.budget_mark().map(|mark| {
            let mut digest = Sha256::new();
            [resource, origin, &mark]
                .into_iter()
                .for_each(|part| add(&mut digest, part));
            digest
        });
        let start = match identity {
            Some(_) => format!("{prefix}:v2:{window}:"),
            // The resource's length keeps any two pairs of names apart.
            None => format!(
                "{prefix}:v1:{window}:{}:{resource}:{origin}",
                resource.len()
            ),
        };
        let shape = Shape::new(fleet_rate, fleet.timeout);
        let whole = identity.clone().unwrap_or_default().chain_update(&start);
        let id = whole.chain_update(shape.buckets.to_le_bytes()).finalize();
        let [first, second] = [0, 1].map(|at| u64::from_le_bytes(id.as_chunks().0[at]));
        Self {
            shape,
            id: Key(first, second),
            start,
            identity,
        }
    }

    /// Callers choose the `values`, which can be long, secret, or made to collide under a weaker hash.
    pub(super) fn key(&self, values: &[&str]) -> Box<str> {
        let mut key = self.start.clone();
        if let Some(mut digest) = self.identity.clone() {
            values.iter().for_each(|value| add(&mut digest, value));
            for byte in &digest.finalize()[..16] {
                let _ = write!(key, "{byte:02x}");
            }
        }
        key.into()
    }
}
