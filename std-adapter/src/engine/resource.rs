//! A kept handle to one resource.

use std::{borrow::Cow, fmt, sync::Arc};

use leapstat::Refusal;

use super::{CallBuilder, Engine, Entry, Stats, state::ResourceState};

/// One resource of an [`Engine`]. It follows reloads, and keeps the resource from eviction.
#[derive(Clone)]
pub struct Resource(Handle);

#[derive(Clone)]
enum Handle {
    Direct(Arc<ResourceState>),
    /// The engine had no room. Each call looks again, so that a rule added later still applies.
    ByName(Engine, Arc<str>),
}

impl Resource {
    pub(super) fn new(engine: &Engine, name: &str) -> Self {
        let by_name = || Handle::ByName(engine.clone(), name.into());
        let state = engine.registry.own_resource(name);
        Self(state.map_or_else(by_name, Handle::Direct))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        match &self.0 {
            Handle::Direct(state) => state.name(),
            Handle::ByName(_, name) => name,
        }
    }

    /// Starts an ordinary call at once.
    ///
    /// # Errors
    ///
    /// If a rule refuses it, or would have it wait.
    pub fn enter(&self) -> Result<Entry<'_>, Refusal> {
        match &self.0 {
            Handle::Direct(state) => CallBuilder::new(Cow::Borrowed(state), None).enter(),
            Handle::ByName(..) => self.enter_by_name(),
        }
    }

    #[cold]
    fn enter_by_name(&self) -> Result<Entry<'_>, Refusal> {
        self.call().enter()
    }

    /// A call, to be described further and then entered.
    #[inline]
    pub fn call(&self) -> CallBuilder<'_, '_> {
        match &self.0 {
            Handle::Direct(state) => CallBuilder::new(Cow::Borrowed(state), None),
            Handle::ByName(engine, name) => engine.call(name),
        }
    }

    /// The statistics that its calls count on.
    pub fn stats(&self) -> Stats {
        Stats::of_resource(match &self.0 {
            Handle::Direct(state) => state.clone(),
            Handle::ByName(engine, name) => engine.registry.resource(name),
        })
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Resource").field(&self.name()).finish()
    }
}
