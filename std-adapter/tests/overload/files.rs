//! These rules in a rule file.

use leapstat_std::{
    Duration, Policy, Ratio, Rule,
    rules::{Adaptive, LoadAverage, ParseError, from_toml, to_toml},
};

fn read(keys: &str) -> Result<Vec<Rule>, ParseError> {
    from_toml(&format!(
        "[[rule]]\ninbound = true\n{}",
        keys.replace("; ", "\n")
    ))
}

#[test]
fn each_is_read_and_written() {
    let bounded = Adaptive::new().with_floor(4).with_ceiling(64);
    for (keys, policy) in [
        ("concurrency = 'adaptive'", Adaptive::new().into()),
        ("concurrency = 'Adaptive'", Adaptive::new().into()),
        (
            "concurrency = 'adaptive'; floor = 4; ceiling = 64; max_wait = '1s'",
            bounded.into(),
        ),
        ("concurrency = 8; max_wait = '1s'", Policy::Concurrency(8)),
        ("concurrency = 8; max_wait = '0s'", Policy::Concurrency(8)),
        ("cpu = '80%'", Policy::Cpu(Ratio::percent(80))),
        ("load = 4", Policy::Load(LoadAverage::new(4.))),
        ("load = 1_000.25", Policy::Load(LoadAverage::new(1_000.25))),
    ] {
        let queue = Duration::from_secs(keys.ends_with("'1s'").into());
        let rules = [Rule::inbound(policy).with_queue(queue)];
        assert_eq!(read(keys).unwrap(), rules);
        assert_eq!(from_toml(&to_toml(&rules)).unwrap(), rules);
    }
}

#[test]
fn a_mistake_is_named() {
    for (keys, cause) in [
        ("concurrency = 'auto'", "or \"adaptive\""),
        (
            "concurrency = 8; floor = 2",
            "needs `concurrency = \"adaptive\"`",
        ),
        ("concurrency = 'adaptive'; floor = 0", "at least 1"),
        (
            "concurrency = 'adaptive'; floor = 9; ceiling = 8",
            "at least the floor",
        ),
        ("cpu = 0.8", "a percentage"),
        ("load = '4'", "without quotes"),
        ("load = -1", "a number from 0"),
        ("load = nan", "a number from 0"),
    ] {
        let message = read(keys).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
