//! The nodes that an engine records into.

mod contention;
mod stripe;
mod striped;

pub(crate) use stripe::{StripeId, StripePool};
pub(crate) use striped::StripedNode;

/// The resource name under which all inbound calls are counted together.
pub const INBOUND: &str = "__total_inbound_traffic__";

/// The name under which resources and origins are counted when there is no room for their own.
pub const OVERFLOW: &str = "__overflow__";

/// Longer names get no node of their own, so that a cap on nodes is also one on bytes.
pub(crate) const MAX_NAME_BYTES: usize = 256;

#[inline]
pub(crate) fn is_reserved(name: &str) -> bool {
    name == INBOUND || name == OVERFLOW
}
