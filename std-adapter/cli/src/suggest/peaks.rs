//! The most that each client asks for in one window.

use std::cmp::Reverse;

use foldhash::HashSet;
use leapstat_std::{Duration, Rate, RateLimit};

use crate::traffic::{Call, NameId};

/// Each client's peak and calls, the highest first. There is at least one.
pub(super) struct Peaks<'a>(Vec<(u32, &'a [&'a Call])>);

impl<'a> Peaks<'a> {
    /// Takes calls that are ordered by client, and then by time.
    pub(super) fn of(calls: &'a [&'a Call], length: Duration) -> Self {
        let clients = calls.chunk_by(|a, b| a.origin == b.origin);
        let mut peaks: Vec<_> = clients.map(|calls| (peak(calls, length), calls)).collect();
        peaks.sort_unstable_by_key(|&(peak, _)| Reverse(peak));
        Self(peaks)
    }

    pub(super) fn clients(&self) -> usize {
        self.0.len()
    }

    /// The lowest that `part` in `whole` of the clients at most are above.
    pub(super) fn percentile(&self, part: usize, whole: usize) -> u32 {
        let above = self.clients() as u64 * part as u64 / whole as u64;
        self.0[above as usize].0
    }

    pub(super) fn clients_above(&self, limit: u32) -> impl Iterator<Item = NameId> {
        (self.0.iter()).map_while(move |&(peak, calls)| (peak > limit).then_some(calls[0].origin))
    }

    /// `rate` with a limit that spares all clients but the `outliers`. If there are only those, with
    /// the lowest peak.
    ///
    /// A rate can refuse a call a little early, so the limit is raised until it does not.
    pub(super) fn fit(&self, rate: Rate, outliers: &HashSet<NameId>) -> Rate {
        let spared = (self.0.iter()).filter(|(_, calls)| !outliers.contains(&calls[0].origin));
        let (mut limit, _) = *spared.clone().next().unwrap_or(&self.0[self.clients() - 1]);
        let admits = |limit, calls: &[&Call]| {
            let rate = RateLimit::new(rate.with_limit(limit));
            let mut details = calls.iter().map(|call| &call.details);
            details.all(|call| rate.try_acquire(call.weight, call.arrival).is_ok())
        };
        while limit < u32::MAX && !spared.clone().all(|(_, calls)| admits(limit, calls)) {
            limit = limit.saturating_add(limit.div_ceil(100).max(1));
        }
        rate.with_limit(limit)
    }
}

/// The most weight in any span of `length`.
fn peak(calls: &[&Call], length: Duration) -> u32 {
    let (mut oldest, mut weight, mut most) = (0, 0, 0);
    for call in calls {
        weight += u64::from(call.details.weight);
        while call.details.arrival - calls[oldest].details.arrival >= length {
            weight -= u64::from(calls[oldest].details.weight);
            oldest += 1;
        }
        most = weight.max(most);
    }
    most.try_into().unwrap_or(u32::MAX)
}
