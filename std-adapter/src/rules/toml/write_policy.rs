//! From a [`Policy`] to a rule's keys, without the settings that have their default value.

use std::fmt;

use leapstat::{
    BreakerPolicy, Pace, Rate,
    limit::{Threshold, Trigger},
};

use super::{
    keys::KeyWriter,
    read_policy::{USUAL_RATE, USUAL_WAIT},
};
use crate::rules::{Adaptive, Policy, is_bucket, words::Per};

impl KeyWriter<'_, '_> {
    pub(super) fn policy(&mut self, policy: &Policy) -> fmt::Result {
        match policy {
            Policy::Rate(rate) => self.rate("rate", rate),
            Policy::Monthly(limit) => self.month("rate", *limit),
            Policy::Pace(pace) => self.pace(pace),
            Policy::Concurrency(limit) => self.bare("concurrency", limit),
            Policy::Adaptive(adaptive) => {
                self.quoted("concurrency", "adaptive")?;
                self.count("floor", adaptive.floor(), Adaptive::new().floor())?;
                self.count("ceiling", adaptive.ceiling(), Adaptive::new().ceiling())
            }
            Policy::WarmUp(ramp) => {
                match ramp.max_wait() {
                    Some(wait) => self.pace(&Pace::per_second(ramp.limit()).with_max_wait(wait))?,
                    None => self.rate("rate", &Rate::per_second(ramp.limit()))?,
                }
                self.count("buckets", 2 * u32::from(ramp.has_buckets), 0)?;
                self.quoted("warm_up", ramp.period())
            }
            Policy::Breaker(policy) => self.breaker(policy),
            Policy::ResponseTime(most) => self.quoted("response_time", most),
            Policy::Related(watched, threshold) => {
                self.name("related", watched)?;
                match *threshold {
                    Threshold::Passes(limit) => self.rate("rate", &Rate::per_second(limit)),
                    Threshold::InFlight(limit) => self.bare("concurrency", limit),
                    Threshold::ResponseTime(most) => self.quoted("response_time", most),
                    other => self.unknown(other),
                }
            }
            Policy::Fleet(fleet) => {
                match fleet.is_monthly() {
                    true => self.month("fleet_rate", fleet.rate().limit())?,
                    false => self.rate("fleet_rate", &fleet.rate())?,
                }
                self.bare("local_limit", fleet.local_limit())
            }
            Policy::Deny => self.bare("deny", true),
            Policy::Cpu(most) => self.quoted("cpu", most),
            Policy::Load(most) => self.bare("load", most),
        }
    }

    fn rate(&mut self, key: &str, rate: &Rate) -> fmt::Result {
        self.quoted(key, Per(rate.limit(), rate.length()))?;
        if rate.has_buckets() {
            self.bare("buckets", rate.window().buckets())?;
        }
        if rate.is_strict() {
            self.bare("strict", true)?;
        }
        self.duration("priority_wait", rate.max_wait(), USUAL_RATE.max_wait())
    }

    fn month(&mut self, key: &str, limit: u32) -> fmt::Result {
        self.quoted(key, format_args!("{limit} per month"))
    }

    fn pace(&mut self, pace: &Pace) -> fmt::Result {
        let per = Per(pace.limit(), pace.period());
        if is_bucket(pace) {
            self.quoted("rate", per)?;
        } else {
            self.quoted("pace", per)?;
            self.duration("max_wait", pace.max_wait(), USUAL_WAIT)?;
        }
        pace.burst()
            .map_or(Ok(()), |burst| self.bare("burst", burst))
    }

    fn breaker(&mut self, policy: &BreakerPolicy) -> fmt::Result {
        match policy.trigger() {
            Trigger::ErrorRatio(ratio) => self.quoted("error_ratio", ratio)?,
            Trigger::ErrorCount(count) => self.bare("error_count", count)?,
            Trigger::SlowRatio(ratio, slow) => {
                self.quoted("slow_ratio", ratio)?;
                self.quoted("slower_than", slow)?;
            }
            other => self.unknown(other)?,
        }
        let usual = BreakerPolicy::new(policy.trigger());
        self.duration("window", policy.window().length(), usual.window().length())?;
        self.count(
            "buckets",
            policy.window().buckets(),
            usual.window().buckets(),
        )?;
        self.count("min_calls", policy.min_calls(), usual.min_calls())?;
        self.duration("open_time", policy.open_time(), usual.open_time())?;
        self.duration(
            "probe_timeout",
            policy.probe_timeout(),
            usual.probe_timeout(),
        )
    }
}
