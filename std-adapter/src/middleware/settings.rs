//! What a layer makes of a request and of its response.

use std::{net::SocketAddr, sync::Arc};

use bytes::Bytes;
use http::{Extensions, Response, Uri, request, response};
use leapstat::{Duration, Reason, Refusal};

use super::{
    QuotaHeaders, UNMATCHED,
    account::{Account, Subject},
    grpc,
    keys::{Head, Keys, NameHook},
    origin,
    refusal::{self, Blame},
    running::Running,
};
use crate::{
    CallBuilder, Engine, Entry, Resource,
    admission::Plan,
    engine::{Turn, Waiting},
    rules::Origins,
    wait::{Alarm, sleep_on_timer},
};

type Hook<In, Out> = Arc<dyn Fn(&In) -> Out + Send + Sync>;
type RefusalHook =
    Arc<dyn Fn(&request::Parts, Refusal, Response<Bytes>) -> Response<Bytes> + Send + Sync>;

/// Where a server leaves what it knows about a request.
#[derive(Clone, Copy)]
pub(super) struct Framework {
    pub(super) route: fn(&Extensions) -> Option<&str>,
    /// The address as the client sent it, if a router may have cut it.
    pub(super) uri: fn(&Extensions) -> Option<&Uri>,
    pub(super) peer: fn(&Extensions) -> Option<SocketAddr>,
}

impl Framework {
    pub(super) const PLAIN: Self = Self {
        route: |_| None,
        uri: |_| None,
        peer: origin::plain_peer,
    };
}

/// A request that has started, with its account if it is to be told of that; or the response that refuses it.
pub(super) type Answer = Result<(Running, Option<Box<Account>>), Box<Response<Bytes>>>;

/// What becomes of a request when it arrives.
pub(super) enum Decision {
    Now(Answer),
    Wait(Box<Waiting<'static>>),
}

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) engine: Engine,
    pub(super) framework: Framework,
    /// The resource of a client's requests. A server has none.
    pub(super) downstream: Option<Resource>,
    /// Held so that the engine keeps them, and so knows their names.
    pub(super) paths: Vec<Resource>,
    pub(super) resource: Option<NameHook<request::Parts>>,
    pub(super) origin: Option<NameHook<request::Parts>>,
    pub(super) keys: Keys<request::Parts>,
    pub(super) skip: Option<Hook<request::Parts, bool>>,
    pub(super) weight: Option<Hook<request::Parts, u32>>,
    pub(super) can_settle: bool,
    pub(super) quota_headers: Option<QuotaHeaders>,
    pub(super) priority: Option<Hook<request::Parts, bool>>,
    pub(super) max_wait: Duration,
    pub(super) is_failure: Hook<response::Parts, bool>,
    pub(super) is_grpc_failure: Hook<u32, bool>,
    pub(super) ends_at_headers: bool,
    pub(super) refusal: Option<RefusalHook>,
}

impl Settings {
    pub(super) fn new(engine: &Engine, framework: Framework, downstream: Option<Resource>) -> Self {
        Self {
            engine: engine.clone(),
            framework,
            downstream,
            paths: Vec::new(),
            resource: None,
            origin: None,
            keys: Keys::NONE,
            skip: None,
            weight: None,
            can_settle: false,
            quota_headers: None,
            priority: None,
            max_wait: Duration::MAX,
            is_failure: Arc::new(|response| response.status.is_server_error()),
            is_grpc_failure: Arc::new(|&code| grpc::is_server_fault(code)),
            ends_at_headers: false,
            refusal: None,
        }
    }

    pub(super) fn admit(&self, request: &mut request::Parts) -> Decision {
        let decision = match &self.skip {
            Some(skips) if skips(request) => Decision::Now(Ok((Running::new(None), None))),
            _ => self.describe(request, |plan, subject, mut call| {
                call = call.within(self.max_wait);
                if let Some(weight) = &self.weight {
                    call = call.weighing(weight(request));
                }
                if self.priority.as_ref().is_some_and(|has| has(request)) {
                    call = call.prioritized();
                }
                let answer = match call.join(plan) {
                    Ok(Turn::Later(waiting)) => return Decision::Wait(waiting),
                    Ok(Turn::Now(entry)) => Ok(entry),
                    Err(refusal) => Err(refusal),
                };
                Decision::Now(self.answer(request, plan, subject, answer))
            }),
        };
        match decision {
            Decision::Now(answer) => Decision::Now(self.equip(request, answer)),
            wait => wait,
        }
    }

    /// Its keys are worked out again each time that it looks, as a reload may have asked for others.
    pub(super) async fn wait(
        self: Arc<Self>,
        mut request: request::Parts,
        mut waiting: Box<Waiting<'static>>,
    ) -> (request::Parts, Answer) {
        let look = |alarm: Alarm<'_>| {
            self.describe(&request, |plan, subject, call| {
                let answer = call.resume(plan, &mut waiting, alarm);
                answer.map_break(|answer| self.answer(&request, plan, subject, answer))
            })
        };
        let answer = sleep_on_timer(tokio::time::sleep, look).await;
        let answer = self.equip(&mut request, answer);
        (request, answer)
    }

    /// Lends `work` the rules in force, and what they need to know of `request`.
    #[inline]
    fn describe<T>(
        &self,
        request: &request::Parts,
        work: impl FnOnce(&Plan, Subject<'_>, CallBuilder<'static, '_>) -> T,
    ) -> T {
        let chosen = self.resource.as_ref().and_then(|name| name(request));
        let origin = self.origin.as_ref().and_then(|name| name(request));
        let plan = self.engine.plan();
        self.keys.lend(
            &plan,
            request,
            |request| self.head(request),
            |keys| {
                let subject = Subject {
                    resource: self.route(request, chosen.as_deref()),
                    origin: origin.as_deref().unwrap_or_default(),
                    keys,
                    is_inbound: self.downstream.is_none(),
                };
                work(&plan, subject, subject.call(&self.engine))
            },
        )
    }

    #[inline]
    fn answer(
        &self,
        request: &request::Parts,
        plan: &Plan,
        subject: Subject<'_>,
        answer: Result<Entry<'static>, Refusal>,
    ) -> Answer {
        let account = self
            .quota_headers
            .map(|headers| Account::new(subject, headers));
        match answer {
            Ok(entry) => Ok((Running::new(Some(entry)), account)),
            Err(refusal) => Err(self.refuse(request, plan, refusal, account)),
        }
    }

    /// Gives a request that has started the settlement of its call, if the layer has an estimate.
    #[inline]
    fn equip(&self, request: &mut request::Parts, mut answer: Answer) -> Answer {
        if let (true, Ok((running, _))) = (self.can_settle, &mut answer) {
            request.extensions.insert(running.settlement());
        }
        answer
    }

    fn head<'a>(&self, request: &'a request::Parts) -> Head<'a> {
        let uri = (self.framework.uri)(&request.extensions).unwrap_or(&request.uri);
        Head {
            method: &request.method,
            host: uri.host(),
            path: uri.path(),
            query: uri.query(),
            headers: &request.headers,
        }
    }

    /// A request's resource.
    #[inline]
    fn route<'a>(&'a self, request: &'a request::Parts, chosen: Option<&'a str>) -> &'a str {
        // The client chooses the path, so it may select a resource but never create one.
        let is_known = |path: &&str| path.starts_with('/') && self.engine.0.find(path).is_some();
        chosen
            .or_else(|| self.downstream.as_ref().map(Resource::name))
            .or_else(|| (self.framework.route)(&request.extensions))
            .or_else(|| Some(request.uri.path()).filter(is_known))
            .unwrap_or(UNMATCHED)
    }

    #[cold]
    fn refuse(
        &self,
        request: &request::Parts,
        plan: &Plan,
        refusal: Refusal,
        account: Option<Box<Account>>,
    ) -> Box<Response<Bytes>> {
        let rule = plan.steps.get(refusal.rule()).map(|step| &step.rule);
        let is_own =
            || rule.is_some_and(|rule| *rule.origins() != Origins::All || !rule.per.is_empty());
        let (blame, rule) = (
            Blame::of(refusal, is_own),
            rule.and_then(|rule| rule.name()),
        );
        let mut response = refusal::response(request, refusal, blame, rule);
        // Who is not allowed in learns nothing of the quotas.
        if let Some(account) = account.filter(|_| refusal.reason() != Reason::Denied) {
            account.tell(&self.engine, response.headers_mut());
        }
        if let Some(replace) = &self.refusal {
            response = replace(request, refusal, response);
        }
        response.extensions_mut().insert(refusal);
        Box::new(response)
    }
}
