//! The kinds of rule, one to a file, and the list that makes a [`Policy`] of them.
//!
//! A new kind needs its algorithm in the core, a file here that implements [`Kind`], and a line in
//! the list. If it refuses for a new reason, the core's list of reasons asks for its label and blame.

mod adaptive;
mod breaker;
mod concurrency;
mod deny;
#[macro_use]
mod dispatch;
mod fleet;
mod kind;
mod month;
mod pace;
mod rate;
mod system;
mod traffic;
mod warm_up;

use leapstat::{
    BreakerPolicy, Duration, Pace, Rate, Ratio,
    limit::{
        Threshold,
        detached::{PerMonth, Places},
    },
};

#[cfg(feature = "toml")]
pub(crate) use self::kind::Form;
pub use self::{adaptive::Adaptive, breaker::BreakerChange, system::LoadAverage, warm_up::Ramp};
pub(crate) use self::{
    breaker::{BreakerListener, contain},
    kind::{Allowance, Family, Footprint, Kind, Object, Opening, Queue, Site, State, Whose},
    system::SystemUsage,
};
use crate::terms::FleetRate;

kinds! {
    /// So much weight per window, of at most 60 buckets.
    Rate(rate: Rate) => rate::Metered = rate::Metered::new(*rate);
    /// So many calls at once.
    Concurrency(limit: u32) => Places = Places(*limit);
    /// Evenly spaced calls, which wait for their turn; or with a burst, a token bucket.
    Pace(pace: Pace) => Pace = *pace;
    /// A rate that starts low and rises under sustained traffic.
    WarmUp(ramp: Ramp) => Ramp = *ramp;
    /// A circuit breaker, with a window of at most 20 buckets.
    Breaker(policy: BreakerPolicy) => BreakerPolicy = *policy;
    /// Refuses while the last second's average response time is above this. That is the average of
    /// the resource, or for an inbound rule that of all inbound calls.
    ResponseTime(most: Duration) => traffic::ResponseTime = traffic::ResponseTime(*most);
    /// Refuses while the traffic of the named resource is past the threshold.
    Related(name: String, threshold: Threshold) => traffic::Related = traffic::Related(name.clone(), *threshold);
    /// A rate that all instances of a service share.
    Fleet(rate: FleetRate) => FleetRate = *rate;
    /// So much weight in each calendar month of UTC.
    Monthly(limit: u32) => PerMonth = PerMonth(*limit);
    /// Refuses every call that the rule judges, with no time to retry.
    Deny => deny::Deny = deny::Deny;
    /// So many calls at once, while others wait up to this long for a place.
    QueuedConcurrency(limit: u32, max_wait: Duration) => concurrency::Queued = concurrency::Queued(Places(*limit), *max_wait);
    /// As many calls at once as keep the backend busy without a long queue.
    Adaptive(adaptive: Adaptive) => Adaptive = *adaptive;
    /// While [CPU usage](crate::Engine::set_system_usage) is above this, refuses the calls that
    /// would only queue: those past the last second's peak success rate times its least response time.
    Cpu(most: Ratio) => system::Cpu = system::Cpu(*most);
    /// The same, while the load average is above this.
    Load(most: LoadAverage) => system::Load = system::Load(*most);
}

macro_rules! policy_from {
    ($($settings:ty => $variant:ident),+) => {$(
        impl From<$settings> for Policy {
            fn from(settings: $settings) -> Self {
                Self::$variant(settings)
            }
        }
    )+};
}

policy_from!(Rate => Rate, Pace => Pace, Ramp => WarmUp, BreakerPolicy => Breaker, FleetRate => Fleet, Adaptive => Adaptive);
