//! The example server's routes and rule file, over real connections.

#[path = "../../examples/server/api.rs"]
mod api;
#[path = "../../examples/server/bank.rs"]
mod bank;
#[path = "../../examples/server/tenants.rs"]
mod tenants;

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    ops::{Deref, Range},
};

use axum::body::Body;
use futures_util::future::join_all;
use http::{Request, Response};
use hyper_util::client::legacy::{Client, connect::HttpConnector};
use leapstat_std::{Engine, SavedState, rules};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use self::{
    bank::Bank,
    tenants::{Contract, Tenants},
};
use crate::{
    Rig,
    loopback::{client, serve},
    read,
};

/// The name and the limits by the second and by the day, of the plans of `t0`, `t1` and `t2`.
const PLANS: [(&str, usize, usize); 3] =
    [("free", 10, 100), ("pro", 20, 500), ("business", 50, 2_000)];
const RULES: &str = include_str!("../../examples/server/rules.toml");
const DAY_MS: u64 = 86_400_000;
const OUTSIDE: &str = "192.0.2.1";

struct Example {
    rig: Rig,
    api: SocketAddr,
    client: Client<HttpConnector, Body>,
}

impl Example {
    async fn start() -> Self {
        Self::on(Rig::reading(RULES), Tenants::sample()).await
    }

    async fn on(rig: Rig, tenants: Tenants) -> Self {
        let bank = Bank::start(&rig).await.unwrap();
        Self {
            api: serve(api::routes(&rig, tenants, bank)).await,
            client: client(),
            rig,
        }
    }

    /// `line` is a method, a path and perhaps a body.
    async fn send(&self, line: &str, tenant: &str, from: &str) -> Response<String> {
        let mut words = line.splitn(3, ' ').map(String::from);
        let mut word = || words.next().unwrap_or_default();
        let request = Request::builder()
            .method(&*word())
            .uri(format!("http://{}{}", self.api, word()))
            .header("x-tenant", tenant)
            .header("x-forwarded-for", from);
        let response = self.client.request(request.body(word().into()).unwrap());
        read(response.await.unwrap()).await
    }

    async fn status(&self, line: &str, tenant: &str, from: &str) -> u16 {
        let response = self.send(line, tenant, from).await;
        response.status().as_u16()
    }

    /// How many of so many requests pass, which go to two routes in turn.
    async fn reads(&self, requests: usize, tenant: &str, from: &str) -> usize {
        let lines = ["GET /users/1", "GET /orders/1"].into_iter().cycle();
        let mut passed = 0;
        for line in lines.take(requests) {
            match self.status(line, tenant, from).await {
                200 => passed += 1,
                status => assert_eq!(status, 429),
            }
        }
        passed
    }

    fn refused_by(&self, rule: &str) -> u64 {
        let all = self.rule_stats();
        all.iter().find(|it| it.label() == rule).unwrap().refused()
    }
}

impl Deref for Example {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

#[tokio::test]
async fn each_plan_holds_across_routes_and_a_refusal_spends_nothing() {
    let example = Example::start().await;
    for (number, (_, second, day)) in PLANS.into_iter().enumerate() {
        let tenant = format!("t{number}");
        for _ in 0..day / second {
            assert_eq!(example.reads(second + 2, &tenant, OUTSIDE).await, second);
            example.advance_ms(1_000);
        }
        assert_eq!(example.reads(2, &tenant, OUTSIDE).await, 0);
        assert_eq!(example.status("GET /health", &tenant, OUTSIDE).await, 200);
        // A rate rounds its times up, by under a thousandth of its window.
        example.advance_ms(DAY_MS + DAY_MS / 1_000);
        assert_eq!(example.reads(2, &tenant, OUTSIDE).await, 2);
    }
    // The free tenant was served 100 times, where the shadow has room for 60.
    assert_eq!(example.refused_by("smaller-free-day"), 40);
}

/// Sends a request for each of these tenants, on one connection and without waiting for answers.
async fn pipeline(to: SocketAddr, tenants: Range<usize>) -> String {
    let request = |number| format!("GET /users/1 HTTP/1.1\r\nx-tenant: t{number}\r\n\r\n");
    let last = "GET /health HTTP/1.1\r\nconnection: close\r\n\r\n";
    let requests = tenants.map(request).collect::<String>() + last;

    let (mut reader, mut writer) = TcpStream::connect(to).await.unwrap().into_split();
    let (sending, mut answers) = (writer.write_all(requests.as_bytes()), String::new());
    tokio::try_join!(sending, reader.read_to_string(&mut answers)).unwrap();
    answers
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_of_50_000_tenants_has_the_quota_of_its_plan_to_itself() {
    let example = Example::start().await;
    let halves = [0..25_000, 25_000..50_000].map(|tenants| pipeline(example.api, tenants));
    let answers = join_all(halves).await.concat();

    let expected = PLANS.map(|(_, second, day)| {
        let (second, day) = (second - 1, day - 1);
        format!("\"second\";r={second};t=1, \"day\";r={day};t=86400")
    });
    let told = answers
        .lines()
        .filter_map(|it| it.strip_prefix("ratelimit: "));
    assert_eq!(told.clone().count(), 50_000);
    for (told, expected) in told.zip(expected.iter().cycle()) {
        assert_eq!(told, expected);
    }
    assert_eq!(example.key_usage().recent_overflows(), 0);
}

#[tokio::test]
async fn a_tenants_count_follows_it_through_plans_a_deal_a_reload_and_a_restart() {
    let (tenants, folder) = (Tenants::sample(), tempfile::tempdir().unwrap());
    let example = Example::on(Rig::reading(RULES), tenants.clone()).await;
    let sign = |plan, daily_limit| tenants.sign("t3".into(), Contract { plan, daily_limit });
    // So many seconds of ten requests, which every plan allows.
    let passed = async |example: &Example, seconds| {
        let mut passed = 0;
        for _ in 0..seconds {
            example.advance_ms(1_100);
            passed += example.reads(10, "t3", OUTSIDE).await;
        }
        passed
    };
    let told = async |example: &Example| {
        let response = example.send("GET /users/1", "t3", OUTSIDE).await;
        response.headers()["ratelimit-policy"]
            .to_str()
            .unwrap()
            .to_owned()
    };

    assert_eq!(passed(&example, 11).await, 100);
    sign("pro", None);
    assert_eq!(passed(&example, 5).await, 50);
    sign("free", None);
    assert_eq!(passed(&example, 1).await, 0);
    sign("pro", Some(165));
    assert_eq!(passed(&example, 2).await, 15);
    assert_eq!(
        told(&example).await,
        r#""second";q=20;w=1, "day";q=165;w=86400"#
    );

    // An edit of the period, which needs state of another shape.
    let edited = rules::from_toml(&RULES.replace("100 a day", "100 per 2d")).unwrap();
    example.set_rules(edited.clone()).unwrap();
    sign("pro", Some(170));
    assert_eq!(passed(&example, 1).await, 5);

    let file = folder.path().join("state");
    example.save(&file).unwrap();
    let builder = Engine::builder().restore(SavedState::read(&file).unwrap());
    let (engine, clock) = (
        builder.clock(example.clock.clone()).build(),
        example.clock.clone(),
    );
    engine.set_rules(edited).unwrap();
    let restarted = Example::on(Rig { engine, clock }, tenants.clone()).await;
    assert_eq!(passed(&restarted, 1).await, 0);
    sign("pro", None);
    assert_eq!(passed(&restarted, 34).await, 330);
}

#[tokio::test]
async fn writes_to_a_group_of_routes_share_a_limit() {
    let example = Example::start().await;
    let writes = [
        ("POST /orders", 201),
        ("PUT /orders/1", 200),
        ("DELETE /orders/2", 200),
    ];
    for round in 0..3 {
        for (line, status) in writes {
            let expected = if round < 2 { status } else { 429 };
            assert_eq!(example.status(line, "t2", OUTSIDE).await, expected);
        }
    }
    assert_eq!(example.status("GET /orders/1", "t2", OUTSIDE).await, 200);
    assert_eq!(example.status("POST /orders", "t5", OUTSIDE).await, 201);
}

#[tokio::test]
async fn the_trusted_network_spends_nothing_and_cannot_be_claimed() {
    let example = Example::start().await;
    assert_eq!(example.reads(120, "t0", "10.1.2.3").await, 120);
    assert_eq!(example.reads(12, "t0", "10.1.2.3, 192.0.2.1").await, 10);
}

#[tokio::test]
async fn the_deny_list_holds_however_an_address_is_written() {
    let example = Example::start().await;
    for from in [
        "203.0.113.9",
        "10.0.0.1, ::ffff:203.0.113.9",
        "[2001:db8:bad:1::2]:80",
    ] {
        assert_eq!(example.status("GET /users/1", "t0", from).await, 403);
    }
    assert_eq!(example.reads(12, "t0", "203.0.114.9").await, 10);
}

#[tokio::test]
async fn a_stranger_has_five_look_ups_a_second_and_no_orders() {
    let example = Example::start().await;
    for status in [200, 200, 200, 200, 200, 429] {
        assert_eq!(example.status("GET /users/1", "nobody", "").await, status);
    }
    assert_eq!(example.status("GET /orders/1", "", "").await, 403);
}

#[tokio::test]
async fn five_of_thirty_parallel_guesses_are_admitted_and_a_good_login_is_free() {
    let example = Example::start().await;
    let log_in = |from| example.status("POST /login open sesame", "", from);
    assert_eq!(join_all([OUTSIDE; 5].map(log_in)).await, [204; 5]);

    let guesses = (0..30).map(|_| example.status("POST /login guess", "", OUTSIDE));
    let mut answers = join_all(guesses).await;
    answers.sort();
    assert_eq!(answers, [&[401; 5][..], &[429; 25]].concat());
    assert_eq!(
        [log_in(OUTSIDE).await, log_in("192.0.2.2").await],
        [429, 204]
    );
}

/// For each policy in `RateLimit`, what is left and the seconds until there is more.
fn balances(response: &Response<String>) -> impl Iterator<Item = (String, (u64, u64))> {
    let items = response.headers()["ratelimit"]
        .to_str()
        .unwrap()
        .split(", ");
    items.map(|item| {
        let number = |key| {
            item.split(';')
                .find_map(|it| it.strip_prefix(key)?.parse().ok())
        };
        let name = item.split(';').next().unwrap().into();
        (name, (number("r=").unwrap(), number("t=").unwrap()))
    })
}

#[tokio::test]
async fn a_client_that_obeys_the_headers_is_never_refused_and_gets_its_whole_quota() {
    let (example, mut random) = (Example::start().await, fastrand::Rng::with_seed(1));
    for (tenant, (_, _, day)) in ["t0", "t1"].into_iter().zip(PLANS) {
        let (start, mut empty_until) = (example.now().as_millis(), BTreeMap::new());
        for sent in 0..=2 * day {
            let is_write = random.u8(..8) == 0;
            let applies = |policy: &String| is_write || policy != "\"order-writes\"";
            let waits = empty_until.iter().filter(|(policy, _)| applies(policy));
            let until: u64 = waits.map(|(_, &until)| until).max().unwrap_or_default();
            example.advance_ms(until.saturating_sub(example.now().as_millis()) + random.u64(..30));

            let now = example.now().as_millis();
            let line = if is_write {
                "PUT /orders/1"
            } else {
                "GET /users/1"
            };
            let response = example.send(line, tenant, OUTSIDE).await;
            assert_eq!(response.status(), 200);
            assert_eq!((now - start + DAY_MS / 2) / DAY_MS, (sent / day) as u64);
            for (policy, (_, seconds)) in balances(&response).filter(|(_, (left, _))| *left == 0) {
                empty_until.insert(policy, now + seconds * 1_000);
            }
        }
    }
}

#[tokio::test]
async fn a_reset_frees_one_tenant_and_a_held_breaker_spares_the_bank() {
    let example = Example::start().await;
    example.reads(11, "t0", OUTSIDE).await;
    example.reads(40, "t3", OUTSIDE).await;
    let worst = example.rule("second").most_refused().unwrap().remove(0);
    assert_eq!(
        (worst.keys(), worst.refusals()),
        (vec![("tenant", "t3")], 30)
    );
    example.rule("second").reset(&worst.keys()).unwrap();
    assert_eq!(example.reads(12, "t3", OUTSIDE).await, 10);
    assert_eq!(example.reads(1, "t0", OUTSIDE).await, 0);

    example.rule("bank").hold_open(&[]).unwrap();
    assert_eq!(example.status("GET /pay", "", "").await, 503);
    example.rule("bank").release(&[]).unwrap();
    assert_ne!(example.status("GET /pay", "", "").await, 503);
}
