//! The two kinds that are judged by statistics, and take nothing.

use std::sync::Arc;

use leapstat::{
    Check,
    limit::{Threshold, TrafficLimit},
};

use super::kind::prelude::*;
#[cfg(feature = "toml")]
use crate::terms::{file::ParseError, toml::Table};
use crate::{stats::StripedNode, terms::require};

/// Watches the calls that it limits.
#[derive(Clone)]
pub(crate) struct ResponseTime(pub(super) Duration);

/// Watches another resource.
#[derive(Clone)]
pub(crate) struct Related(pub(super) String, pub(super) Threshold);

impl Kind for ResponseTime {
    take_nothing!();

    fn describe(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "refused while the average response time is above {}",
            self.0
        )
    }

    fn identity(&self) -> Policy {
        Policy::ResponseTime(self.0)
    }

    fn start(&self, _: &[Word], _: &Site<'_>) -> Option<Object> {
        None
    }

    fn look(&self, state: State<'_>, call: &Call) -> Result<(), Refusal> {
        let node = state.node.expect("a call has a node");
        TrafficLimit::new(node, Threshold::ResponseTime(self.0)).peek(call)
    }
}

impl Kind for Related {
    take_nothing!();

    fn validate(&self, scope: &Scope, origins: &Origins) -> Result<(), InvalidRule> {
        let is_own = matches!(scope, Scope::Resource(own) if *own == self.0);
        let is_counted = matches!(self.1, Threshold::Passes(_) | Threshold::InFlight(_));
        let is_inexact = is_own && is_counted && *origins == Origins::All;
        require(!is_inexact, InvalidRule::RelatedToItself)
    }

    fn describe(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "refused while {:?} ", self.0)?;
        match self.1 {
            Threshold::Passes(limit) => write!(f, "passes {limit} or more per second"),
            Threshold::InFlight(limit) => write!(f, "has {limit} or more calls in flight"),
            Threshold::ResponseTime(most) => write!(f, "has an average response time above {most}"),
            other => write!(f, "is past {other:?}"),
        }
    }

    fn identity(&self) -> Policy {
        Policy::Related(self.0.clone(), self.1)
    }

    fn start(&self, _: &[Word], site: &Site<'_>) -> Option<Object> {
        Some(Box::new(site.watched?.clone()))
    }

    fn look(&self, state: State<'_>, call: &Call) -> Result<(), Refusal> {
        TrafficLimit::new(&**state.object::<Arc<StripedNode>>(), self.1).peek(call)
    }
}

#[cfg(feature = "toml")]
impl Written for ResponseTime {
    const FORMS: &[Form] = &[Form {
        keys: &["response_time"],
        settings: &[],
        read: |table| table.required("response_time").map(Policy::ResponseTime),
    }];

    fn write(&self, keys: &mut Keys<'_, '_>) -> fmt::Result {
        keys.quoted("response_time", self.0)
    }
}

#[cfg(feature = "toml")]
impl Written for Related {
    const FORMS: &[Form] = &[
        Form {
            keys: &["rate", "related"],
            settings: &[],
            read: |table| {
                read(
                    table,
                    Threshold::Passes(table.per_second("rate", "related")?),
                )
            },
        },
        Form {
            keys: &["concurrency", "related"],
            settings: &[],
            read: |table| {
                read(
                    table,
                    Threshold::InFlight(table.required_count("concurrency")?),
                )
            },
        },
        Form {
            keys: &["response_time", "related"],
            settings: &[],
            read: |table| {
                read(
                    table,
                    Threshold::ResponseTime(table.required("response_time")?),
                )
            },
        },
    ];

    fn write(&self, keys: &mut Keys<'_, '_>) -> fmt::Result {
        keys.name("related", &self.0)?;
        match self.1 {
            Threshold::Passes(limit) => {
                super::rate::write(keys, "rate", &leapstat::Rate::per_second(limit))
            }
            Threshold::InFlight(limit) => keys.bare("concurrency", limit),
            Threshold::ResponseTime(most) => ResponseTime(most).write(keys),
            other => keys.unknown(other),
        }
    }
}

#[cfg(feature = "toml")]
fn read(table: &Table<'_>, threshold: Threshold) -> Result<Policy, ParseError> {
    let name = table.name("related")?;
    let name = name.ok_or_else(|| table.missing("`related`"))?;
    Ok(Policy::Related(name, threshold))
}
