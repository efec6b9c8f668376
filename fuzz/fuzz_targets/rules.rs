//! Reads any text as a rule file, and as each kind of Sentinel file.

#![no_main]

use std::{fmt::Display, num::NonZeroU32, sync::Arc};

use futures_util::FutureExt;
use leapstat_std::{
    Duration, Engine, ManualClock, Policy, Rule, Statistics,
    rules::{
        self, ParseError, Scope,
        sentinel::{Import, Importer},
    },
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let importer = Importer::new().with_fleet(NonZeroU32::new(3).unwrap());
    check(text, rules::from_toml);
    check(text, |json| importer.flow(json).map(supported));
    check(text, |json| importer.degrade(json).map(supported));
    check(text, |json| importer.system(json).map(supported));
    check(text, |json| importer.param(json).map(supported));
    check(text, |json| importer.authority(json).map(supported));
});

fn supported(import: Import) -> Vec<Rule> {
    import.warnings().iter().for_each(assert_plain);
    let (rules, skipped) = import.into_supported();
    skipped.iter().for_each(assert_plain);
    rules
}

fn check(text: &str, read: impl Fn(&str) -> Result<Vec<Rule>, ParseError>) {
    let rules = match read(text) {
        Ok(rules) => rules,
        Err(error) => {
            assert_plain(&error);
            assert!(
                (1..=text.split('\n').count()).contains(&error.line()),
                "{error}"
            );
            return;
        }
    };
    rules.iter().for_each(assert_plain);
    rules::warnings(&rules).iter().for_each(assert_plain);
    assert_eq!(rules::reload_warnings(&rules, &rules), []);
    let (old, new) = rules.split_at(rules.len() / 2);
    rules::reload_warnings(old, new)
        .iter()
        .for_each(assert_plain);

    let written = rules::to_toml(&rules);
    assert_eq!(rules::from_toml(&written).as_ref(), Ok(&rules), "{written}");

    if !text.contains(['\r', '\u{feff}']) {
        let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(read(&from_windows).as_ref(), Ok(&rules));
    }
    enforce(rules);
}

/// Whatever the file holds, a message is one line that a terminal only shows.
fn assert_plain(message: &impl Display) {
    let message = message.to_string();
    assert!(!message.contains(char::is_control), "{message:?}");
}

/// An engine takes every rule that a reader accepts, and holds nothing once its calls have ended.
fn enforce(mut rules: Vec<Rule>) {
    // These would need a server.
    rules.retain(|rule| !matches!(rule.policy(), Policy::Fleet(_)));
    let clock = Arc::new(ManualClock::new());
    let engine = Engine::builder().clock(clock.clone()).build();
    engine.set_rules(rules.clone()).unwrap();

    for rule in &rules {
        let resource = engine.resource(match rule.scope() {
            Scope::Resource(name) => name,
            _ => "any",
        });
        let keys = Vec::from_iter(
            rule.keys()
                .map(|key| (key, if key.contains("limit") { "7" } else { "free" })),
        );
        for (weight, origin) in [(1, "app"), (1, "10.0.0.1"), (1, "app"), (u32::MAX, "app")] {
            let call = resource
                .call()
                .origin(origin)
                .keys(&keys)
                .inbound()
                .prioritized();
            let amounts = Vec::from_iter(rule.amount().map(|name| (name, weight)));
            let sleep = |time: std::time::Duration| {
                clock.advance(time.into());
                std::future::ready(())
            };
            let call = call
                .weighing(weight)
                .amounts(&amounts)
                .enter_with_timer(sleep);
            if let Some(Ok(mut entry)) = call.now_or_never() {
                amounts
                    .iter()
                    .for_each(|&(name, more)| _ = entry.add(name, more));
                entry.fail();
            }
            clock.advance(Duration::from_millis(300));
        }
        assert_eq!(resource.stats().snapshot(engine.now()).in_flight(), 0);
    }
}
