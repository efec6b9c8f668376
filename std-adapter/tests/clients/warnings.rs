//! A rule that needs a key which the requests lack is reported once.

use std::sync::mpsc::{self, Receiver};

use leapstat_std::{Rate, Rule, middleware::LimitMiddleware, rules::Counts};

use crate::{API, Rig};

const AMPLE: Rate = Rate::per_second(1_000);

async fn listening(
    rules: impl IntoIterator<Item = Rule>,
    options: impl FnOnce(LimitMiddleware) -> LimitMiddleware,
) -> (Rig, Receiver<String>) {
    let (tell, told) = mpsc::channel();
    let rig = Rig::with(rules, |limits| {
        options(limits).on_warning(move |warning| tell.send(warning.to_string()).unwrap())
    });
    (rig.await, told)
}

#[track_caller]
fn assert_told(told: &Receiver<String>, words: &[&str]) {
    let told = Vec::from_iter(told.try_iter());
    assert_eq!(told.len(), words.len(), "{told:#?}");
    for (warning, words) in told.iter().zip(words) {
        assert!(warning.contains(words), "{warning}");
    }
}

#[tokio::test]
async fn a_key_an_origin_or_an_amount_that_it_cannot_supply_is_reported_after_a_reload_too() {
    let (rig, told) = listening([], |limits| limits).await;
    let rule = || Rule::new(API, AMPLE);
    for (rule, words) in [
        (
            rule().per("account"),
            r#"share one limit; give the middleware `key("account", ..)`"#,
        ),
        (rule().when("plan", ["free"]), r#"`key("plan", ..)`"#),
        (rule().for_each_origin(), r#"`per = "host"`"#),
        (
            rule().counting(Counts::Amount("tokens".into())),
            "`weight(..)`",
        ),
        (Rule::by_default(AMPLE).per("team"), r#"`key("team", ..)`"#),
    ] {
        rig.engine.set_rules([rule]).unwrap();
        rig.status("/ok").await;
        rig.status("/ok").await;
        assert_told(&told, &[words]);
    }
}

#[tokio::test]
async fn a_rule_is_reported_only_when_a_request_goes_to_its_resource() {
    let rules = [
        Rule::new("/429", AMPLE).per("tenant"),
        Rule::inbound(AMPLE).for_each_origin(),
        Rule::new("/ok", AMPLE).per("host").per("account"),
    ];
    let (rig, told) = listening(rules, |limits| {
        let limits = limits.resource(|request| Some(request.url().path().into()));
        limits.key("account", |_| Some("ann".into()))
    })
    .await;
    rig.status("/ok").await;
    assert_told(&told, &[]);
    rig.status("/429").await;
    assert_told(&told, &[r#"needs "tenant""#]);
}

#[tokio::test]
async fn a_function_that_never_gives_its_key_is_reported() {
    let rules = [Rule::new(API, AMPLE).per("account")];
    let (rig, told) = listening(rules, |limits| limits.key("account", |_| None)).await;
    for _ in 0..110 {
        rig.status("/ok").await;
    }
    assert_told(&told, &["which no request has had yet"]);
}
