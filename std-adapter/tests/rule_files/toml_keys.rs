//! Names, keys, conditions, denials, shadows, counting, bursts and months, as people type them.

use leapstat_std::{
    Duration, Pace, Policy, Rate, Ratio, Rule,
    rules::{Adaptive, Counts, FleetRate, LoadAverage, Pattern, from_toml},
};

use crate::{
    HOSTILE_NAMES, assert_safe_on_a_terminal,
    toml_errors::{assert_last_key_refused, assert_refused},
};

pub(crate) const VERSION_1_KEYS: &str = include_str!("version_1_keys.toml");

/// `keys` are the other lines of a rule for the resource `r`, between `;`.
#[track_caller]
fn rule(keys: &str) -> Rule {
    let text = format!("[[rule]]\nresource = 'r'\n{}", keys.replace("; ", "\n"));
    let rules = from_toml(&text).unwrap_or_else(|error| panic!("{keys}: {error}"));
    rules[0].clone()
}

#[track_caller]
fn assert_condition_refused(condition: &str, cause: &str) {
    for list in ["when", "unless"] {
        let keys = format!("inbound = true; deny = true; {list} = {condition}");
        assert_last_key_refused(&keys, cause);
    }
}

#[test]
fn version_1_keeps_its_meaning() {
    let secs = Duration::from_secs;
    let rate = |limit, seconds| Rate::new(limit, secs(seconds));
    let bucket = |limit, burst, wait| {
        let pace = Pace::per_second(limit).with_burst(burst);
        pace.with_max_wait(secs(wait))
    };
    let adaptive = Adaptive::new().with_floor(4).with_ceiling(64);
    let expected = [
        Rule::inbound(rate(1_000, 86_400))
            .named("free-daily")
            .when("plan", ["free"])
            .per("tenant"),
        Rule::inbound(bucket(5, 20, 0))
            .named("admin-writes")
            .when("resource", [Pattern::prefix("/admin/")])
            .when("method", ["POST", "DELETE"])
            .unless("origin", [Pattern::network("10.0.0.0/8").unwrap()])
            .shadow(),
        Rule::new("/login", rate(5, 600))
            .for_each_origin()
            .counting(Counts::Failures),
        Rule::by_default(Policy::Monthly(30_000))
            .per("tenant")
            .per("header:x-model")
            .counting(Counts::Calls),
        Rule::new("mail", bucket(2, 10, 3)),
        Rule::inbound(Policy::Deny)
            .when("path", [Pattern::regex(r".*\.php").unwrap(), "*".into()])
            .when("query:debug", [Pattern::prefix("")]),
        Rule::inbound(FleetRate::per_month(30_000, 500)).per("tenant"),
        Rule::new("db", adaptive).with_queue(Duration::from_millis(50)),
        Rule::new("export", Policy::Concurrency(2)).with_queue(secs(60)),
        Rule::inbound(Policy::Cpu(Ratio::percent(80))),
        Rule::inbound(Policy::Load(LoadAverage::new(7.5))),
    ];
    let from_windows = format!("\u{feff}{}", VERSION_1_KEYS.replace('\n', "\r\n"));
    assert_eq!(from_toml(VERSION_1_KEYS).unwrap(), expected);
    assert_eq!(from_toml(&from_windows).unwrap(), expected);
}

#[test]
fn each_rule_in_plain_words() {
    let words = from_toml(VERSION_1_KEYS).unwrap();
    let expected = [
        r#"[free-daily] all inbound calls, per "tenant", when "plan" is "free": at most 1000 per day"#,
        concat!(
            r#"[admin-writes] all inbound calls, when ("method" is "POST" or is "DELETE") and "#,
            r#""resource" starts with "/admin/", unless "origin" is in 10.0.0.0/8: "#,
            "5 per second, in bursts of up to 20 (shadow: not enforced)"
        ),
        concat!(
            r#""/login" from each origin: at most 5 per 10m; "#,
            "it counts only calls that fail or have not ended"
        ),
        concat!(
            r#"each resource, per "header:x-model" and "tenant": at most 30000 per calendar month "#,
            "of UTC; it counts calls, whatever their weight"
        ),
        r#""mail": 2 per second, in bursts of up to 10; a call waits up to 3s"#,
        concat!(
            r#"all inbound calls, when ("path" matches ".*\\.php" or is "*") and "#,
            r#""query:debug" is given: denied"#
        ),
        concat!(
            r#"all inbound calls, per "tenant": at most 30000 per calendar month of UTC across the "#,
            "fleet; an instance on its own admits 500 per month"
        ),
        r#""db": as many at once as it can serve, at least 4, at most 64; a call waits up to 50ms"#,
        r#""export": at most 2 at once; a call waits up to 1m"#,
        "all inbound calls: no queue while CPU usage is above 80%",
        "all inbound calls: no queue while the load average is above 7.5",
    ];
    assert_eq!(Vec::from_iter(words.iter().map(Rule::to_string)), expected);
    assert_eq!(
        rule("deny = true; when.a = ['1', '2', '3', '4', '5', '6', '7']").to_string(),
        r#""r", when "a" is "1" or is "2" or is "3" or is "4" or is "5" or matches any of 2 more: denied"#
    );
}

#[test]
fn other_spellings_of_the_same_rule() {
    for (usual, others) in [
        (
            "deny = true; when = { a = 'x', b = { prefix = 'y' } }",
            &[
                "deny = true; when = { b = [{ prefix = 'y' }], a = ['x'] }",
                "deny = true; when.a = 'x'; when.b.prefix = 'y'",
                "deny = true; [rule.when]; a = { exactly = 'x' }; [rule.when.b]; prefix = 'y'",
                "deny = true; when = {; a = 'x', # why; b = { prefix = 'y' },; }",
            ][..],
        ),
        (
            "deny = true; when.origin.network = '10.1.2.3/32'",
            &[
                "deny = true; when.origin.network = ' 10.1.2.3 '",
                "deny = true; when.origin.network = '::ffff:10.1.2.3'",
            ],
        ),
        (
            "rate = '1/s'; per = ['a', 'b']",
            &["rate = '1/s'; per = ['b', 'a']; shadow = false; counts = 'Weight'"],
        ),
        (
            "rate = '1000 per month'",
            &[
                "rate = '1,000 a Month '",
                "rate = '1000/month'",
                "rate = '1_000 every month'",
                "rate = '1000 per 1 month'",
            ],
        ),
        (
            "rate = '1 per 2s'; burst = 3",
            &[
                "burst = 3; rate = '0.5/s'",
                "pace = '1 per 2s'; burst = 3; max_wait = '0s'",
            ],
        ),
    ] {
        for other in others {
            assert_eq!(rule(other), rule(usual), "{other}");
        }
    }
}

#[test]
fn a_bad_condition() {
    for (condition, cause) in [
        ("'free'", "keys with their values"),
        ("{}", "keys with their values"),
        ("[{ plan = 'free' }]", "keys with their values"),
        ("{ plan = 3 }", "key \"plan\": expected a text"),
        ("{ plan = true }", "expected a text"),
        ("{ plan = [['a']] }", "expected a text"),
        ("{ plan = { suffix = 'a' } }", "expected a text"),
        ("{ plan = { prefix = ['a', 'b'] } }", "a list of these"),
        (
            "{ plan = { prefix = 'a', regex = 'b' } }",
            "expected a text",
        ),
        ("{ plan = [] }", "at least one value"),
        ("{ plan = '' }", "a missing key"),
        ("{ plan = { exactly = '' } }", "none can be empty"),
        ("{ '' = 'a' }", "names of 1 to 128 bytes"),
        ("{ header:x-key = 'a' }", "not valid TOML"),
        ("{ plan = 'a', plan = 'b' }", "not valid TOML"),
    ] {
        assert_condition_refused(condition, cause);
    }
}

#[test]
fn a_bad_network_or_regex() {
    for (pattern, cause) in [
        ("network = '10.0.0.0/33'", "is not a network"),
        ("network = '10.0.0/8'", "is not a network"),
        ("network = '10.0.0.*'", "is not a network"),
        ("network = '010.0.0.0/8'", "is not a network"),
        ("network = '10.0.0.0/255.0.0.0'", "is not a network"),
        ("network = '10.0.0.0/8, 11.0.0.0/8'", "is not a network"),
        ("network = 'example.com'", "is not a network"),
        ("network = '10.1.2.3/8'", "did you mean \"10.0.0.0/8\""),
        ("network = '2001:db8::1/32'", "mean \"2001:db8::/32\""),
        ("regex = '(a'", "is not a regular expression"),
        ("regex = 'a)|(b'", "is not a regular expression"),
        ("regex = '*.php'", "is not a regular expression"),
        ("regex = '(?!a).*'", "look-around"),
        (r"regex = '(a)\1'", "backreferences"),
        ("regex = '(a{1000}){1000}'", "size limit"),
    ] {
        assert_condition_refused(&format!("{{ k = {{ {pattern} }} }}"), cause);
    }
}

#[test]
fn a_text_that_would_never_match_needs_exactly() {
    for (key, text, advice) in [
        ("path", "/api/*", "`{ prefix"),
        ("origin", "10.0.0.0/8", "`{ network"),
        ("origin", "2001:db8::/32", "`{ network"),
        ("method", "post", "in capitals"),
        ("method", "GET, HEAD", "`[\"GET\", \"HEAD\"]`"),
    ] {
        assert_condition_refused(&format!("{{ {key} = '{text}' }}"), advice);
        let meant = rule(&format!("deny = true; when.{key}.exactly = '{text}'"));
        assert_eq!(meant, Rule::new("r", Policy::Deny).when(key, [text]));
    }
    for (key, text) in [
        ("origin", "10.0.0.1"),
        ("origin", "2001:db8::/64"),
        ("method", "PROPFIND"),
        ("action", "post"),
    ] {
        let plain = rule(&format!("deny = true; when.{key} = '{text}'"));
        assert_eq!(plain, Rule::new("r", Policy::Deny).when(key, [text]));
    }
}

#[test]
fn a_fault_in_a_long_list_has_its_own_line() {
    let start = "[[rule]]\ninbound = true\ndeny = true\n[rule.when]\norigin = [\n'a',";
    for (item, cause) in [
        ("{ network = '10.0.0.256' }", "is not a network"),
        ("{ regex = '[' }", "is not a regular expression"),
        ("''", "a missing key"),
        ("7", "expected a text"),
    ] {
        assert_refused(&format!("{start}\n{item},\n'b',\n]"), 7, cause);
    }
}

#[test]
fn a_bad_value_or_combination() {
    for (keys, cause) in [
        ("rate = '1/s'; name = 7", "a text in quotes"),
        ("rate = '1/s'; name = ''", "from 1 to 128 bytes"),
        ("rate = '1/s'; name = '#2'", "cannot start with `#`"),
        ("rate = '1/s'; per = []", "the name of a key"),
        ("rate = '1/s'; per = ['a', 1]", "the name of a key"),
        ("rate = '1/s'; per = ['a', 'a']", "different keys"),
        ("rate = '1/s'; per = ''", "names of 1 to 128 bytes"),
        ("rate = '1/s'; per = 'tenant, method'", "a list"),
        ("rate = '1000/s'; per = 'minute'", "in the rate"),
        ("rate = '1/s'; shadow = 'true'", "true or false"),
        ("rate = '1/s'; counts = 'errors'", "\"failures\""),
        ("concurrency = 1; counts = 'calls'", "only a rate or a pace"),
        ("deny = true; counts = 'calls'", "only a rate or a pace"),
        ("deny = false", "for an allow list, add `unless`"),
        ("deny = ['bot']", "true or false"),
        ("rate = '1/s'; deny = true", "already has `rate`"),
        ("deny = true; burst = 1", "does not belong"),
        ("rate = '1/s'; burst = '20'", "a whole number"),
        ("rate = '1/s'; burst = -1", "a whole number"),
        ("rate = '1/s'; burst = 2; strict = true", "does not belong"),
        (
            "rate = '1/s'; burst = 2; max_wait = '1s'",
            "does not belong",
        ),
        ("burst = 2; rate = '1 a month'", "only a plain `rate`"),
        ("rate = '1 a month'; buckets = 4", "does not slide"),
        (
            "fleet_rate = '1 a month'; local_limit = 1; strict = true",
            "does not slide",
        ),
        (
            "fleet_rate = '1/s'; local_limit = 1; burst = 2",
            "does not belong",
        ),
        ("concurrency = 'adaptive'; floor = 0", "at least 1"),
        (
            "concurrency = 'adaptive'; ceiling = 0",
            "at least the floor",
        ),
        ("rate = '0.5 a month'", "not a whole number"),
        ("rate = '1 per 3 month'", "a number of days"),
        ("rate = '1 a mo'", "one unit"),
    ] {
        assert_last_key_refused(&format!("resource = 'r'; {keys}"), cause);
    }
    let named = "[[rule]]\ninbound = true\ndeny = true\nname = 'a'\n";
    assert_refused(&named.repeat(2), 8, "an earlier rule is named \"a\"");
}

#[test]
fn sizes_at_and_past_their_limits() {
    let list = |count, item: fn(usize) -> String| Vec::from_iter((0..count).map(item)).join(", ");
    let per = |count| format!("per = [{}]", list(count, |n| format!("'k{n}'")));
    let when = |count| format!("when = {{ {} }}", list(count, |n| format!("k{n} = 'v'")));
    let regex = |n| format!("{{ regex = 'a{n}' }}");
    let regexes = |count| format!("when.a = [{}]", list(count, regex));
    let long = |key, bytes| format!("{key} = '{}'", "x".repeat(bytes));
    for (most, too_much, cause) in [
        (per(8), per(9), "up to 8"),
        (per(8), per(20_000), "up to 8"),
        (when(8), when(9), "up to 8"),
        (long("per", 128), long("per", 129), "128 bytes"),
        (long("name", 128), long("name", 129), "128 bytes"),
        (regexes(1_000), regexes(1_001), "at most 1000 regular"),
    ] {
        let _ = rule(&format!("rate = '1/s'; {most}"));
        assert_last_key_refused(&format!("resource = 'r'; rate = '1/s'; {too_much}"), cause);
    }
    let one_each = "[[rule]]\ninbound = true\ndeny = true\nunless.a.regex = 'a'\n";
    assert_refused(&one_each.repeat(1_001), 4_004, "at most 1000 regular");
}

#[test]
fn keys_and_values_stay_text_in_words_and_errors() {
    for name in HOSTILE_NAMES {
        let rule = Rule::new("r", Policy::Deny).named(name).per(name);
        let rule = rule.when(name, [name.into(), Pattern::prefix(name)]);
        assert_safe_on_a_terminal(&rule.to_string());
    }
    let text = r#""\u001b[2J\n\u202e""#;
    for pattern in ["network", "regex", "nonsense"] {
        let keys = format!("when = {{ {text} = {{ {pattern} = {text} }} }}");
        let error = from_toml(&format!("[[rule]]\ninbound = true\ndeny = true\n{keys}"));
        assert_safe_on_a_terminal(&error.unwrap_err().to_string());
    }
}
