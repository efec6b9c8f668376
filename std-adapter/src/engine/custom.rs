//! A user's own checks.

use leapstat::{Call, Observer, Refusal, slot::Gate};

use super::{
    Route,
    state::{Held, ResourceState},
};

pub(super) type CustomCheck = Box<dyn Fn(&Arrival<'_>) -> Result<(), Refusal> + Send + Sync>;

/// A position that no rule has.
const NO_RULE: usize = u32::MAX as usize;

/// A call, as a [custom check](super::EngineBuilder::check) sees it.
#[derive(Clone, Copy, Debug)]
pub struct Arrival<'a> {
    pub(super) resource: &'a str,
    pub(super) origin: Option<&'a str>,
    pub(super) call: Call,
}

impl<'a> Arrival<'a> {
    /// The resource's name as the caller gave it, even if the engine has no room for it.
    pub fn resource(&self) -> &'a str {
        self.resource
    }

    /// The caller, if it has named itself.
    pub fn origin(&self) -> Option<&'a str> {
        self.origin
    }

    /// Its time, weight, priority and direction.
    pub fn call(&self) -> Call {
        self.call
    }

    /// The checks come before the rules and take nothing, so a refusal has only to be recorded.
    pub(super) fn ask_custom_checks(self, state: &ResourceState) -> Result<(), Refusal> {
        let answer = state
            .shared
            .checks
            .iter()
            .try_for_each(|check| check(&self));
        answer.map_err(|refusal| {
            let refusal = refusal.by_rule(NO_RULE);
            let route = Route::new(Held::Borrowed(state), self.origin, self.call);
            route.observer().on_block(&self.call, refusal);
            refusal
        })
    }
}
