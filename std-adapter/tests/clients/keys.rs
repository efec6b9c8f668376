//! Rules with keys and conditions, beside waiting and pauses.

use std::pin::pin;

use futures_util::FutureExt;
use leapstat_std::{Duration, Metric, Policy, Rate, Reason, Rule, middleware::refusal_of};
use reqwest::Method;
use reqwest_middleware::RequestBuilder;

use crate::{API, HOSTS, Rig};

impl Rig {
    fn request(&self, method: Method, host: &str, path: &str) -> RequestBuilder {
        let url = self.api.url(path).replace("127.0.0.1", host);
        self.client.request(method, url)
    }
}

/// Why it was not sent, if it was not.
async fn reason(request: RequestBuilder) -> Option<Reason> {
    let error = request.send().await.err()?;
    Some(refusal_of(&error).unwrap().reason())
}

#[tokio::test]
async fn rules_see_the_host_the_path_the_method_and_keys_of_ones_own() {
    let rules = [
        Rule::new(API, Rate::per_second(1))
            .when("method", ["POST"])
            .unless("query:draft", ["a b"])
            .per("host")
            .per("account"),
        Rule::new(API, Policy::Deny).when("path", ["/admin"]),
    ];
    let rig = Rig::with(rules, |limits| {
        let limits = limits.max_wait(Duration::ZERO);
        limits.key("account", |request| {
            request.url().fragment().map(Into::into)
        })
    })
    .await;
    let [a, b] = HOSTS;
    for (method, host, path, refused) in [
        (Method::POST, a, "/ok#ann", None),
        (Method::POST, a, "/ok#ann", Some(Reason::Rate)),
        (Method::POST, a, "/ok?draft=a+b#ann", None),
        (Method::POST, a, "/ok#bob", None),
        (Method::POST, b, "/ok#ann", None),
        (Method::GET, a, "/ok#ann", None),
        (
            Method::POST,
            a,
            "/ok?draft=a+b&draft=c#cy",
            Some(Reason::Denied),
        ),
        (Method::GET, a, "//%61dmin", Some(Reason::Denied)),
    ] {
        let request = rig.request(method, host, path);
        assert_eq!(reason(request).await, refused, "{host}{path}");
    }
    assert_eq!(rig.api.requests(), 5);
}

#[tokio::test]
async fn each_host_has_a_line_of_its_own_and_one_who_gives_up_leaves_it() {
    let rig = Rig::new([Rule::new(API, Policy::Concurrency(1)).per("host")]).await;
    let get = |host, path| rig.request(Method::GET, host, path).send();
    let [a, b] = HOSTS;
    let slow = get(a, "/stall").await.unwrap();
    let (mut second, mut third) = (Box::pin(get(a, "/ok")), pin!(get(a, "/ok")));
    assert!(second.as_mut().now_or_never().is_none());
    assert!(third.as_mut().now_or_never().is_none());

    get(b, "/ok").await.unwrap();
    assert_eq!(rig.count(API, Metric::Pass), 2);
    drop((second, slow));
    assert_eq!(third.await.unwrap().status(), 200);
    assert_eq!(rig.api.requests(), 3);
}

#[tokio::test]
async fn a_pause_holds_all_keys_of_a_resource_and_no_other_resource() {
    let rule = Rule::by_default(Rate::per_second(10)).per("path");
    let rig = Rig::with([rule], |limits| {
        let limits = limits.max_wait(Duration::ZERO);
        limits.resource(|request| Some(request.method().as_str().into()))
    })
    .await;
    let request = |method, path| rig.request(method, HOSTS[0], path);
    assert_eq!(
        reason(request(Method::GET, "/429").header("retry-after", "5")).await,
        None
    );
    assert_eq!(
        reason(request(Method::GET, "/ok")).await,
        Some(Reason::Paused)
    );
    assert_eq!(reason(request(Method::PUT, "/ok")).await, None);
}

#[tokio::test]
async fn a_request_in_line_for_its_host_waits_out_a_pause_too() {
    let pause = Duration::from_millis(20);
    let rules = [Rule::new(API, Policy::Concurrency(1)).per("host")];
    let rig = Rig::with(rules, |limits| limits.max_pause(pause)).await;
    let mut first = pin!(rig.get("/429").header("retry-after", "60").send());
    let mut second = pin!(rig.status("/ok"));
    assert!(first.as_mut().now_or_never().is_none());
    assert!(second.as_mut().now_or_never().is_none());

    first.await.unwrap().bytes().await.unwrap();
    assert!(second.as_mut().now_or_never().is_none());
    assert_eq!(rig.count(API, Metric::Pass), 1);
    rig.clock.advance(pause);
    assert_eq!(second.await, 200);
}
