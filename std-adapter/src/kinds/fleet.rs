//! A rate that all instances of a service share.

use leapstat::{Rate, limit::detached::PerMonth};

use super::{kind::prelude::*, rate};
use crate::terms::{FleetRate, Per, require};

#[cfg(feature = "fleet")]
type Limiter = std::sync::Arc<crate::fleet::FleetLimiter>;

#[cfg(feature = "fleet")]
macro_rules! judge {
    () => {
        type Hold = crate::fleet::FleetHold;

        fn footprint(&self) -> Footprint {
            Footprint::Object(crate::fleet::FleetLimiter::bytes(*self))
        }

        fn start(&self, _: &[Word], site: &Site<'_>) -> Option<Object> {
            use super::Whose;
            use crate::fleet::{Leasing, Owner};

            let (leasing, values) = match site.whose {
                Whose::Everyone => (Leasing::Standing, Vec::new()),
                Whose::Key(values) => (Leasing::OnDemand, values()),
                Whose::Overflow => (Leasing::Never, Vec::new()),
            };
            let owner = Owner {
                resource: site.resource,
                origin: site.named_origin,
                mark: site.budget_mark,
                values: &values,
            };
            Some(Box::new(site.fleet?.limiter(owner, *self, leasing)))
        }

        fn look(&self, state: State<'_>, call: &Call) -> Result<(), Refusal> {
            state.object::<Limiter>().look(self, call)
        }

        fn take(&self, state: State<'_>, call: &Call) -> Result<(Self::Hold, Wait), Refusal> {
            Ok((state.object::<Limiter>().acquire(self, call)?, Wait::NONE))
        }

        fn give_back(&self, state: State<'_>, hold: Self::Hold, call: &Call, outcome: Outcome) {
            state.object::<Limiter>().release(hold, call, outcome);
        }

        fn notify(&self, state: State<'_>, hold: &mut Self::Hold, call: &Call, notice: Notice) {
            state.object::<Limiter>().notify(hold, call, notice);
        }

        fn allowance(&self, state: State<'_>, now: Instant) -> Option<Allowance> {
            Some(Allowance {
                limit: self.rate().limit(),
                period: Some(self.rate().window().length()),
                remaining: state.object::<Limiter>().remaining(self, now).0,
            })
        }

        /// A look would count as demand.
        fn more_in(&self, state: State<'_>, _: u32, now: Instant) -> Option<Duration> {
            state.object::<Limiter>().remaining(self, now).1
        }

        fn consult(&self, state: State<'_>, resets: bool) -> bool {
            state.object::<Limiter>().consult(self, resets)
        }

        fn refill(&self, state: State<'_>, now: Instant) -> bool {
            state.object::<Limiter>().refill(now);
            true
        }

        fn is_idle(&self, state: State<'_>, now: Instant) -> bool {
            state.object::<Limiter>().is_idle(now)
        }

        fn is_dispensable(&self, state: State<'_>) -> bool {
            state.object::<Limiter>().is_dispensable()
        }

        fn inherit(&self, state: State<'_>) {
            state.object::<Limiter>().set_limit(self);
        }

        fn retire(&self, state: State<'_>) {
            state.object::<Limiter>().retire();
        }
    };
}

/// The rule can be read and written without the feature, but no engine accepts it.
#[cfg(not(feature = "fleet"))]
macro_rules! judge {
    () => {
        type Hold = ();

        fn footprint(&self) -> Footprint {
            Footprint::Nothing
        }

        fn is_idle(&self, _: State<'_>, _: Instant) -> bool {
            true
        }

        fn start(&self, _: &[Word], _: &Site<'_>) -> Option<Object> {
            None
        }

        fn look(&self, _: State<'_>, _: &Call) -> Result<(), Refusal> {
            Err(Refusal::new(
                leapstat::Reason::Rate,
                leapstat::limit::Retry::Never,
            ))
        }

        fn take(&self, state: State<'_>, call: &Call) -> Result<((), Wait), Refusal> {
            self.look(state, call).map(|()| ((), Wait::NONE))
        }

        fn give_back(&self, _: State<'_>, (): (), _: &Call, _: Outcome) {}
    };
}

impl Kind for FleetRate {
    fn family(&self) -> Family {
        Family::Rate
    }

    fn validate(&self, scope: &Scope, origins: &Origins) -> Result<(), InvalidRule> {
        require(*scope != Scope::Default, InvalidRule::FleetScope)?;
        let has_usual_wait = self.rate().max_wait() == Rate::per_second(0).max_wait();
        require(has_usual_wait, InvalidRule::FleetPriority)?;
        rate::Metered::new(self.rate()).validate(scope, origins)
    }

    fn describe(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.is_monthly() {
            Kind::describe(&PerMonth(self.rate().limit()), f)?;
            f.write_str(" across the fleet")?;
        } else {
            rate::describe(f, &self.rate(), " across the fleet")?;
        }
        f.write_str("; an instance on its own admits ")?;
        match self.local_limit() {
            u32::MAX => f.write_str("everything"),
            limit if self.is_monthly() => write!(f, "{limit} per month"),
            limit => write!(f, "{}", Per(limit, self.rate().window().length())),
        }
    }

    fn identity(&self) -> Policy {
        self.without_limits().into()
    }

    fn queue(&self) -> Option<Queue> {
        Some(Queue::FOR_WINDOW)
    }

    judge!();
}

#[cfg(feature = "toml")]
impl Written for FleetRate {
    const FORMS: &[Form] = &[Form {
        keys: &["fleet_rate"],
        settings: &["local_limit", "buckets", "strict"],
        read: |table| {
            let local_limit = || {
                table.count("local_limit")?.ok_or_else(|| {
                    table.missing(
                        "`local_limit`: the calls per period of an instance that is on its own",
                    )
                })
            };
            Ok(Policy::Fleet(
                match rate::read_month(table, "fleet_rate")? {
                    Some(limit) => Self::per_month(limit, local_limit()?),
                    None => Self::new(rate::read(table, "fleet_rate")?, local_limit()?),
                },
            ))
        },
    }];

    fn write(&self, keys: &mut Keys<'_, '_>) -> fmt::Result {
        if self.is_monthly() {
            let limit = self.rate().limit();
            keys.quoted("fleet_rate", format_args!("{limit} per month"))?;
        } else {
            rate::write(keys, "fleet_rate", &self.rate())?;
        }
        keys.bare("local_limit", self.local_limit())
    }
}
