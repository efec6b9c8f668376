//! Traffic shaped like a server's: a few routes, and many clients of which some are busy.

use std::{hint::black_box, num::NonZeroU32, sync::Arc, time::Instant};

use governor::{Quota, RateLimiter};
use leapstat::{
    Call, Clock, Node, Observer,
    limit::{Exit, Outcome, Wait},
};
use leapstat_std::{Duration, Engine, Entry, PerOriginRate, Rate, Rule, SystemClock};

use crate::{
    harness::Work,
    rows::{Row, UNREACHED, quota_pool, unreached},
};

const ROUTES: usize = 40;
const CLIENTS: usize = 50_000;
const PLANS: [&str; 3] = ["free", "team", "enterprise"];
const REQUESTS: usize = 1 << 20;
/// On each thread. A request ends when so many more have started, which gives it a response time.
const IN_FLIGHT: usize = 100;

fn route(index: usize) -> String {
    format!("/api/v1/items{index}/{{id}}")
}

/// Scattered over the address space, as real ones are.
fn client(index: usize) -> String {
    std::net::Ipv4Addr::from((index as u32 + 1).wrapping_mul(0x9E37_79B9)).to_string()
}

/// Draws ranks below `count` by Zipf's law: the k-th comes 1/k as often as the first.
fn zipf(count: usize, seed: u64) -> impl Iterator<Item = u16> {
    let mut total = 0.0;
    let add = |rank| {
        total += 1.0 / rank as f64;
        total
    };
    let (sums, mut random): (Vec<f64>, _) = (
        (1..=count).map(add).collect(),
        fastrand::Rng::with_seed(seed),
    );
    std::iter::repeat_with(move || {
        let point = random.f64() * total;
        sums.partition_point(|&sum| sum < point) as u16
    })
}

struct Traffic {
    routes: Vec<String>,
    clients: Vec<String>,
    requests: Vec<(u16, u16)>,
    /// If there are any, every tenth request comes from the next of these.
    newcomers: Vec<String>,
}

impl Traffic {
    fn new() -> Arc<Self> {
        Self::with_newcomers(0)
    }

    fn with_newcomers(count: usize) -> Arc<Self> {
        Arc::new(Self {
            routes: (0..ROUTES).map(route).collect(),
            clients: (0..CLIENTS).map(client).collect(),
            requests: zipf(ROUTES, 1)
                .zip(zipf(CLIENTS, 2))
                .take(REQUESTS)
                .collect(),
            newcomers: (CLIENTS..CLIENTS + count).map(client).collect(),
        })
    }

    fn usual_request(&self, index: usize) -> (&String, &String) {
        let (route, client) = self.requests[index % REQUESTS];
        (
            &self.routes[usize::from(route)],
            &self.clients[usize::from(client)],
        )
    }

    #[inline(always)]
    fn request(&self, index: usize) -> (&String, &String) {
        let (route, client) = self.usual_request(index);
        match !self.newcomers.is_empty() && index.is_multiple_of(10) {
            true => (route, &self.newcomers[index / 10]),
            false => (route, client),
        }
    }
}

/// What the layer does to start a request. It joins a line in the same way, and sleeps in another.
#[inline(always)]
fn enter(
    engine: &Engine,
    route: &str,
    client: &str,
    keys: &[(&str, &str)],
) -> Option<Entry<'static>> {
    let call = engine.call(route).within(Duration::MAX).inbound();
    call.origin(client).keys(keys).enter_blocking().ok()
}

/// Starts each request with `start`, and finishes it [`IN_FLIGHT`] requests later.
fn serving(
    label: &'static str,
    threads: usize,
    start: impl Fn(usize) -> Option<Entry<'static>> + Sync + 'static,
) -> Work<'static> {
    let nothing = || [const { None }; IN_FLIGHT];
    Work::with_state(label, threads, nothing, move |running, index| {
        let place: &mut Option<Entry<'_>> = &mut running[index % IN_FLIGHT];
        if let Some(oldest) = place.take() {
            oldest.finish();
        }
        *place = start(index);
        place.is_some()
    })
}

fn for_each_client(rate: Rate) -> [Rule; 1] {
    [Rule::inbound(rate).for_each_origin()]
}

fn ours(
    label: &'static str,
    threads: usize,
    traffic: &Arc<Traffic>,
    engine: Engine,
    rate: fn(u32) -> Rate,
) -> Work<'static> {
    for limit in [UNREACHED - 1, UNREACHED] {
        engine.set_rules(for_each_client(rate(limit))).unwrap();
        for (route, client) in (0..REQUESTS / 2).map(|index| traffic.usual_request(index)) {
            enter(&engine, route, client, &[]).unwrap().finish();
        }
    }
    let traffic = traffic.clone();
    serving(label, threads, move |index| {
        let (route, client) = traffic.request(index);
        enter(&engine, route, client, &[])
    })
}

/// The least that an engine made of our parts could cost: no rules to select or reload, no entry, and
/// no routes but those known in advance.
fn parts_alone(threads: usize, traffic: &Arc<Traffic>) -> Work<'static> {
    let limit = PerOriginRate::with_capacity(Rate::per_second(UNREACHED), 1 << 20).unwrap();
    let routes = foldhash::HashMap::from_iter(traffic.routes.iter().cloned().zip(0..));
    let (clock, traffic) = (SystemClock::new(), traffic.clone());
    for (_, client) in (0..REQUESTS).map(|index| traffic.usual_request(index)) {
        limit.try_acquire(client, 1, clock.now()).unwrap();
    }
    let state = || {
        (
            Vec::from_iter([(); ROUTES].map(|()| <Node>::new())),
            [None; IN_FLIGHT],
        )
    };
    let label = "leapstat, the same parts without an engine";
    Work::with_state(label, threads, state, move |(nodes, running), index| {
        let place: &mut Option<(usize, Call)> = &mut running[index % IN_FLIGHT];
        if let Some((route, call)) = *place {
            let exit = Exit::success(call.arrival(), clock.now());
            nodes[route].on_exit(&call, Wait::NONE, Outcome::Finished(exit));
        }
        let ((route, client), now) = (traffic.request(index), clock.now());
        let (route, call) = *place.insert((routes[route], Call::at(now)));
        let answer = limit.try_acquire(client, 1, now);
        nodes[route].on_pass(&call, Wait::NONE, now);
        answer.is_ok()
    })
}

fn peer(
    label: &'static str,
    threads: usize,
    traffic: &Arc<Traffic>,
    check: impl Fn(&String) -> bool + Sync + 'static,
) -> Work<'static> {
    assert!((0..REQUESTS).all(|index| check(traffic.usual_request(index).1)));
    let traffic = traffic.clone();
    Work::new(label, threads, move |index| check(traffic.request(index).1))
}

fn governor(threads: usize, traffic: &Arc<Traffic>) -> Work<'static> {
    let limiter = RateLimiter::keyed(unreached());
    peer("governor, keyed", threads, traffic, move |client| {
        limiter.check_key(client).is_ok()
    })
}

const WHOLE_REQUEST: &str = "leapstat, route, client, rule and statistics";

fn beside_peers(threads: usize, traffic: &Arc<Traffic>) -> Row {
    let pool = quota_pool();
    vec![
        ours(
            WHOLE_REQUEST,
            threads,
            traffic,
            Engine::new(),
            Rate::per_second,
        ),
        governor(threads, traffic),
        peer("quota QuotaPool", threads, traffic, move |client| {
            pool.check(client, 1)
        })
        .aside(),
        parts_alone(threads, traffic).aside(),
    ]
}

pub(crate) fn request(threads: usize) -> Row {
    beside_peers(threads, &Traffic::new())
}

pub(crate) fn new_keys() -> Row {
    beside_peers(1, &Traffic::with_newcomers(3_000_000))
}

/// Makes requests through ours or governor, for callgrind to count. The rate is one a day, so that the
/// count does not depend on how many seconds this takes.
pub(crate) fn count(work: usize) {
    let traffic = Traffic::new();
    let work = match work {
        0 => ours(WHOLE_REQUEST, 1, &traffic, Engine::new(), Rate::per_day),
        _ => governor(1, &traffic),
    };
    work.nanos_per_call(100_000);
}

/// The same requests under `rules`, as those of tenants who each have a plan.
fn as_tenants(label: &'static str, traffic: &Arc<Traffic>, rules: Vec<Rule>) -> Work<'static> {
    let (engine, traffic) = (Engine::with_rules(rules).unwrap(), traffic.clone());
    let start = move |index| {
        let (route, client) = traffic.request(index);
        let plan = PLANS[client.len() % PLANS.len()];
        enter(
            &engine,
            route,
            client,
            &[("plan", plan), ("tenant", client)],
        )
    };
    assert!((0..REQUESTS).all(|index| start(index).is_some()));
    serving(label, 1, start)
}

pub(crate) fn plans() -> Row {
    let traffic = Traffic::new();
    let rates = |plan| {
        [Rate::per_second, Rate::per_day].map(|per| {
            Rule::inbound(per(UNREACHED))
                .per("tenant")
                .when("plan", [plan])
        })
    };
    vec![
        as_tenants(
            "leapstat, three plans of two rates a tenant",
            &traffic,
            PLANS.into_iter().flat_map(rates).collect(),
        ),
        as_tenants(
            "leapstat, one rate a client",
            &traffic,
            for_each_client(Rate::per_second(UNREACHED)).into(),
        ),
    ]
}

pub(crate) fn named_tenants() -> Row {
    let traffic = Traffic::new();
    let rule = |index| Rule::inbound(Rate::per_second(UNREACHED)).when("tenant", [client(index)]);
    vec![
        as_tenants(
            "leapstat, 1,000 rules that each name a tenant",
            &traffic,
            (0..1_000).map(rule).collect(),
        ),
        as_tenants("leapstat, one such rule", &traffic, vec![rule(0)]),
    ]
}

/// Times each first call of 400,000 clients by itself, while the table grows from nothing.
pub(crate) fn growth() {
    let clients: Vec<_> = (0..400_000).map(client).collect();
    let report = |label: &str, call: &dyn Fn(&String) -> bool| {
        let time = |client| {
            let start = Instant::now();
            assert!(black_box(call(client)));
            start.elapsed().as_nanos()
        };
        let mut nanos: Vec<_> = clients.iter().map(time).collect();
        nanos.sort_unstable();
        let at = |parts: usize| nanos[(nanos.len() - 1) * parts / 10_000];
        let [median, tail, most] = [5_000, 9_999, 10_000].map(at);
        println!(
            "growth {label}: median {median} ns, 99.99th percentile {tail} ns, most {most} ns"
        );
    };
    let engine =
        Engine::with_rules(for_each_client(Rate::new(1, Duration::from_secs(3_600)))).unwrap();
    report("leapstat", &|client| {
        enter(&engine, "/", client, &[]).is_some()
    });
    let theirs = RateLimiter::keyed(Quota::per_hour(NonZeroU32::MIN));
    report("governor", &|client| theirs.check_key(client).is_ok());
}
