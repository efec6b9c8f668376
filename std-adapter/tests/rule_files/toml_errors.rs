//! A fault in a rule file is refused with its line and its cause.

use leapstat_std::rules::{MAX_FILE_BYTES, from_toml};

use crate::{assert_safe_on_a_terminal, toml_format::VERSION_1};

#[track_caller]
pub(crate) fn assert_refused(text: &str, line: usize, cause: &str) {
    let error = from_toml(text).expect_err(text);
    assert_eq!(error.line(), line, "{error}");
    assert!(error.message().contains(cause), "{error}");
}

/// `keys` are the lines of a second rule, between `;`. The last is at fault.
#[track_caller]
pub(crate) fn assert_last_key_refused(keys: &str, cause: &str) {
    let keys = keys.replace("; ", "\n");
    let text = format!("[[rule]]\ninbound = true\nconcurrency = 1\n\n[[rule]]\n{keys}");
    assert_refused(&text, text.lines().count(), cause);
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_refused(&windows, text.lines().count(), cause);
}

#[test]
fn a_bad_value() {
    for (keys, cause) in [
        ("rate = 10", "expected a rate such as"),
        ("rate = '10'", "is not a rate"),
        ("rate = '-1/s'", "is not a rate"),
        ("rate = '1 000/s'", "is not a rate"),
        ("rate = '1e3/s'", "is not a rate"),
        ("rate = '0.2/s'", "not a whole number of calls"),
        ("rate = '1.000/d'", "thousands or a fraction"),
        ("pace = '1.500/d'", "thousands or a fraction"),
        ("pace = '0,200/s'", "misplaced separator"),
        ("pace = '1,5/s'", "misplaced separator"),
        ("pace = '1.2.3/s'", "misplaced separator"),
        ("pace = '0.1234567890123/s'", "too many decimal places"),
        ("rate = '10/M'", "minutes or months"),
        ("rate = '10 a fortnight'", "one unit"),
        ("rate = '10 per 2 months'", "a number of days"),
        ("pace = '10 a month'", "a number of days"),
        ("rate = '4294967296/s'", "too large"),
        ("rate = '1/0s'", "at least 100 microseconds"),
        ("rate = '1/s'; buckets = 3", "does not divide evenly"),
        ("rate = '1/s'; buckets = 0", "at least one bucket"),
        ("rate = '1/s'; strict = 'yes'", "true or false"),
        ("concurrency = -1", "a whole number"),
        ("concurrency = 1.5", "a whole number"),
        ("concurrency = '4'", "without quotes"),
        ("response_time = 500", "expected a duration"),
        ("response_time = '500'", "one unit"),
        ("response_time = '1m30s'", "one unit"),
        ("response_time = '0.5us'", "too many decimal places"),
        ("response_time = '99999999999w'", "too large"),
        ("error_ratio = 0.5", "expected a percentage"),
        ("error_ratio = '0.5'", "is not a percentage"),
        ("error_ratio = '101%'", "too large"),
        ("warm_up = '5s'; rate = '60/m'", "whole number per second"),
        ("related = 'w'; rate = '2.5/s'", "whole number per second"),
        ("rate = '1/s'; origin = 7", "a name in quotes"),
        ("rate = '1/s'; origin = '*'", "not patterns"),
        (
            "rate = '1/s'; origin = { prefix = 'a' }",
            "a name in quotes",
        ),
    ] {
        assert_last_key_refused(&format!("resource = 'r'; {keys}"), cause);
    }
}

#[test]
fn a_key_that_is_unknown_or_out_of_place() {
    for (keys, cause) in [
        ("rte = '1/s'", "unknown key \"rte\""),
        ("rate = '1/s'; version = 1", "unknown key \"version\""),
        (
            "rate = '1/s'; max_wait = '1s'",
            "does not belong in a rule with `rate`",
        ),
        ("rate = '1/s'; window = '1m'", "does not belong"),
        ("rate = '1/s'; warm_up = '5s'; buckets = 4", "can only be 2"),
        (
            "rate = '1/s'; related = 'w'; warm_up = '5s'",
            "does not belong",
        ),
        ("concurrency = 1; warm_up = '5s'", "does not belong"),
        ("pace = '1/s'; related = 'w'", "does not belong"),
        ("error_ratio = '1%'; slower_than = '1s'", "does not belong"),
        ("concurrency = 1; rate = '1/s'", "already has `concurrency`"),
        ("rate = '1/s'; inbound = true", "already has `resource`"),
        (
            "rate = '1/s'; each_origin = true; origin = 'a'",
            "already has `each_origin`",
        ),
        ("rate = '1/s'; rate = '2/s'", "duplicate key"),
        ("rate = 10/s", "not valid TOML"),
    ] {
        assert_last_key_refused(&format!("resource = 'r'; {keys}"), cause);
    }
}

#[test]
fn a_rule_that_no_engine_can_enforce() {
    for (keys, cause) in [
        ("rate = '1/s'; resource = ''", "cannot be empty"),
        (
            "resource = 'r'; rate = '1/s'; origin = ''",
            "cannot be empty",
        ),
        (
            "rate = '1/s'; resource = '__total_inbound_traffic__'",
            "reserved",
        ),
        (
            "resource = 'r'; rate = '1/s'; buckets = 100",
            "at most 60 buckets",
        ),
        (
            "resource = 'r'; error_count = 1; buckets = 25",
            "at most 20 buckets",
        ),
        (
            "resource = 'r'; rate = '1/s'; warm_up = '1500ms'",
            "whole number of seconds",
        ),
        (
            "resource = 'r'; rate = '1/s'; related = 'r'",
            "related to itself",
        ),
        ("resource = 'r'; pace = '1/0s'", "cannot be zero"),
        ("resource = 'r'; pace = '0.999999/d'", "142 years"),
        ("inbound = true; pace = '1/s'", "cannot pace"),
        (
            "default = true; local_limit = 1; fleet_rate = '1/s'",
            "one budget",
        ),
    ] {
        assert_last_key_refused(keys, cause);
    }
}

#[test]
fn a_fleet_rule_takes_no_wait_and_has_its_budget_to_itself() {
    let fleet =
        |limit| format!("[[rule]]\nresource = 'r'\nlocal_limit = 1\nfleet_rate = '{limit}'\n");
    assert_refused(
        &(fleet("5/s") + "priority_wait = '1s'"),
        5,
        "does not belong",
    );
    assert_refused(&(fleet("5/s") + &fleet("9/s")), 8, "an earlier fleet rule");
    assert!(from_toml(&(fleet("5/s") + &fleet("9/m"))).is_ok());
}

#[test]
fn a_missing_key_is_reported_where_its_rule_starts() {
    for (keys, cause) in [
        ("rate = '1/s'", "needs `resource"),
        ("resource = 'r'", "needs one of `rate`"),
        ("resource = 'r'\nslow_ratio = '5%'", "needs `slower_than`"),
        ("resource = 'r'\nfleet_rate = '5/s'", "needs `local_limit`"),
    ] {
        let text = format!("[[rule]]\ndefault = true\nconcurrency = 1\n[[rule]]\n{keys}");
        assert_refused(&text, 4, cause);
    }
}

#[test]
fn a_file_of_another_shape() {
    assert_refused(" \n", 1, "the file is empty");
    assert_refused("\n[[rules]]\nresource = 'r'", 2, "`[[rule]]`");
    assert_refused("\n[rule]\nresource = 'r'", 2, "`[[rule]]`");
    assert_refused("resource = 'r'\nrate = '1/s'", 1, "`[[rule]]`");
    assert_refused(r#"[{"resource": "r", "count": 1}]"#, 1, "not valid TOML");
}

#[test]
fn a_later_format_is_refused_before_its_keys_are_judged() {
    assert_refused(
        "novel = 1\nversion = 2\n[[rule]]\nnovel = 1",
        2,
        "has format 2",
    );
}

#[test]
fn text_past_the_limits_of_nesting_and_size() {
    for (open, close) in [("[", "]"), ("{ a = ", "}")] {
        let text = format!("rule = {}1{}", open.repeat(50_000), close.repeat(50_000));
        assert_refused(&text, 1, "recurs");
    }
    assert_refused(&format!("{}a = 1", "a.".repeat(50_000)), 1, "recurs");
    assert_refused(&"#".repeat(MAX_FILE_BYTES + 1), 1, "at most 4 MiB");
}

#[test]
fn a_message_quotes_the_file_safely_and_briefly() {
    let hostile = format!(r"\u001b[2J\n\u202e{}", "x".repeat(10_000));
    for keys in [
        format!("\"{hostile}\" = 1"),
        format!("rate = \"{hostile}\""),
    ] {
        let error = from_toml(&format!("[[rule]]\nresource = 'r'\n{keys}")).unwrap_err();
        assert_safe_on_a_terminal(error.message());
        assert!(error.message().len() < 600, "{error}");
    }
}

#[test]
fn a_forgotten_header_never_merges_two_rules() {
    for (start, header) in VERSION_1.match_indices("[[rule]]") {
        let text = [&VERSION_1[..start], &VERSION_1[start + header.len()..]].concat();
        assert!(
            from_toml(&text).is_err(),
            "without the header at byte {start}"
        );
    }
}

#[test]
fn a_bad_way_to_choose_a_limit_or_to_miss_a_key() {
    for (keys, cause) in [
        ("rate = '1/s'; missing = 'skip'", "can miss a key"),
        (
            "rate = '1/s'; per = 'a'; missing = 'allow'",
            r#"expected "share", "skip" or "deny""#,
        ),
        ("rate = '1/s'; counts = 'amount:'", "the name of an amount"),
        ("rate = '1/s'; counts = 'tokens'", r#""amount:NAME""#),
        (
            "rate = '1/s'; limit_by = { pro = 5 }",
            "one key with a limit for each value",
        ),
        (
            "rate = '1/s'; limit_by = { a = { x = 1 }, b = { x = 1 } }",
            "one key with",
        ),
        (
            "rate = '1/s'; limit_by = { plan = { pro = '5/s' } }",
            "the period is the rule's own",
        ),
        (
            "rate = '1/s'; limit_by = { plan = {} }",
            "at least one value",
        ),
        (
            "rate = '1/s'; limit_from = 'header:x-limit'",
            "choose its own limit",
        ),
        ("error_count = 1; limit_from = 'deal'", "needs a rate"),
    ] {
        assert_last_key_refused(&format!("inbound = true; {keys}"), cause);
    }
}
