//! Whose quotas a response tells of.

use http::HeaderMap;

use super::QuotaHeaders;
use crate::{
    CallBuilder, Engine,
    admission::{Plan, StateId},
};

/// All that chooses the rules that a request meets, and its state under them.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub(super) resource: &'a str,
    /// The empty one is none.
    pub(super) origin: &'a str,
    pub(super) keys: &'a [(&'a str, &'a str)],
    /// The positions of the steps that another layer judges it by.
    pub(super) spared: &'a [u32],
    pub(super) is_inbound: bool,
}

impl<'a> Subject<'a> {
    #[inline]
    pub(super) fn call(self, engine: &'a Engine) -> CallBuilder<'static, 'a> {
        let call = engine
            .call(self.resource)
            .origin(self.origin)
            .keys(self.keys)
            .sparing(self.spared);
        if self.is_inbound {
            call.inbound()
        } else {
            call
        }
    }
}

/// A subject that is kept until the response is ready. Only then are its quotas read, so they show
/// what the handler has settled, and what other requests have taken meanwhile.
pub(super) struct Account {
    headers: QuotaHeaders,
    resource: Box<str>,
    origin: Box<str>,
    keys: Box<[[Box<str>; 2]]>,
    /// By their states, as a reload may move them meanwhile.
    spared: Box<[StateId]>,
    is_inbound: bool,
}

impl Account {
    pub(super) fn new(subject: Subject<'_>, plan: &Plan, headers: QuotaHeaders) -> Box<Self> {
        let keys = subject.keys.iter();
        Box::new(Self {
            headers,
            resource: subject.resource.into(),
            origin: subject.origin.into(),
            keys: keys.map(|&(name, it)| [name.into(), it.into()]).collect(),
            spared: plan
                .steps_at(subject.spared)
                .map(|step| step.state.id)
                .collect(),
            is_inbound: subject.is_inbound,
        })
    }

    pub(super) fn tell(&self, engine: &Engine, headers: &mut HeaderMap) {
        let keys = self.keys.iter().map(|[name, value]| (&**name, &**value));
        let plan = engine.plan();
        let spared = self
            .spared
            .iter()
            .filter_map(|&state| Some(plan.step_with(state, 0)?.position));
        let subject = Subject {
            spared: &Vec::from_iter(spared),
            resource: &self.resource,
            origin: &self.origin,
            keys: &Vec::from_iter(keys),
            is_inbound: self.is_inbound,
        };
        self.headers.write(subject.call(engine).quotas(), headers);
    }
}
