//! Keys, settling, names and shadows.

use crate::{Folder, Run, assert_has, column, squeezed};

fn replay(rules: &str, list: &str, options: &str) -> Run {
    let folder = Folder::new().with("rules.toml", rules).with("in.csv", list);
    folder.run(&format!("replay in.csv --rules rules.toml {options}"))
}

fn decisions(rules: &str, list: &str) -> String {
    column(&replay(rules, list, "--decisions -").clean(), "decision").join(" ")
}

const FREE_PLAN: &str =
    "[[rule]]\ninbound = true\nwhen = { plan = 'free' }\nper = 'tenant'\nrate = '1/s'\n";

#[test]
fn key_columns_choose_the_rule_and_its_state() {
    let rows =
        "0,a,ann,free,\n0,b,ann,free,\n0,a,bob,free,\n0,a,ann,paid,\n0,a,,free,\n0,a,,free,x\n";
    for titles in [
        "key:tenant,key:plan,key:spare",
        "KEY: Tenant,Key : plan,key:PLAN",
    ] {
        let list = format!("time_ms,resource,{titles}\n{rows}");
        assert_eq!(
            decisions(FREE_PLAN, &list),
            "pass block pass pass pass block"
        );
    }
}

#[test]
fn keys_stay_with_their_calls_among_unreadable_and_unordered_rows() {
    let list = "time_ms,resource,key:tenant,key:plan\n\
                9,a,ann,free\nbad,a,bob,free\n5,a,bob,free\n1,a,ann,free\n";
    let table = replay(FREE_PLAN, list, "--decisions -").warns("1 unreadable line");
    assert_eq!(column(&table, "row"), ["4", "3", "1"]);
    assert_eq!(column(&table, "decision"), ["pass", "pass", "block"]);
}

#[test]
fn a_key_that_is_missing_or_given_twice_is_pointed_out() {
    let list = "time_ms,resource,key:plan,key:tenant\n0,a,free,\n";
    replay(FREE_PLAN, list, "--top 0").warns("no call with the key \"tenant\"");
    let list = list.replace("key:tenant", "key:plan");
    replay(FREE_PLAN, &list, "--top 0").fails("the column key:plan twice");
}

#[test]
fn a_call_settles_on_its_final_count_when_it_ends() {
    let rule = "[[rule]]\nresource = 'a'\nrate = '100 a minute'\n";
    for (final_count, expected) in [
        ("", "pass block block"),
        ("0", "pass block pass"),
        ("50", "pass block pass"),
        ("51", "pass block block"),
    ] {
        let header = "time_ms,resource,count,duration_ms,final_count";
        let list = format!("{header}\n0,a,80,10,{final_count}\n9,a,50\n10,a,50\n");
        assert_eq!(decisions(rule, &list), expected, "{final_count}");
    }
    let dearer = "time_ms,resource,Final count\n0,a,500\n1,a\n";
    assert_eq!(decisions(rule, dearer), "pass block");
}

#[test]
fn refusals_are_counted_by_rule_and_shadows_apart() {
    let rules = "[[rule]]\nname = 'trial'\nresource = 'a'\nshadow = true\n\
                 pace = '10/s'\nmax_wait = '200ms'\n\
                 [[rule]]\nname = 'cap'\nresource = 'a'\nrate = '7/s'\n\
                 [[rule]]\nresource = 'b'\ndeny = true\n";
    let list = format!("time_ms,resource\n{}0,b\n", "0,a\n".repeat(10));
    let report = squeezed(&replay(rules, &list, "--top 0").clean());
    for part in [
        "7 passed 63.6% 0 waited 0.0% 4 refused",
        "by rule 3 [cap] \"a\": at most 7 per second 1 \"b\"",
        "refused delayed by shadow rule, had it been enforced 4 2 [trial]",
    ] {
        assert_has(&report, part);
    }
    let table = replay(rules, &list, "--decisions -").clean();
    assert_eq!(column(&table, "rule")[6..], ["", "cap", "cap", "cap", "#3"]);
}

#[test]
fn sentinels_parameter_and_authority_rules_judge_keys_and_origins() {
    let folder = Folder::new()
        .with("param", r#"[{"resource": "a", "paramIdx": 0, "count": 1}]"#)
        .with(
            "authority",
            r#"[{"resource": "a", "limitApp": "eve", "strategy": 1}]"#,
        )
        .with(
            "in.csv",
            "time_ms,resource,origin,key:arg0\n0,a,ann,x\n0,a,ann,x\n0,a,ann,y\n0,a,eve,z\n",
        );
    let replay = "replay in.csv --sentinel-param param --sentinel-authority authority --decisions";
    let table = folder.run(&format!("{replay} -")).clean();
    assert_eq!(
        column(&table, "decision"),
        ["pass", "block", "pass", "block"]
    );
    for input in ["param", "authority"] {
        folder
            .run(&format!("{replay} {input}"))
            .fails("it is also an input");
    }
}

#[test]
fn a_fleet_rule_keeps_its_name() {
    let rule = "[[rule]]\nname = 'all'\nresource = 'a'\nfleet_rate = '1/s'\nlocal_limit = 1\n";
    let run = replay(rule, "time_ms,resource\n0,a\n0,a\n", "--decisions -");
    assert_eq!(column(&run.warns("one local rate"), "rule"), ["", "all"]);
}

#[test]
fn amounts_have_columns_for_their_estimates_and_totals() {
    let rules = "rule = [{ inbound = true, counts = 'amount:tokens', rate = '1000 a day' }, { inbound = true, rate = '9 a day' }]";
    let rows = "0,a,900,100,\n1,a,900,,true\n2,a,901,,\n3,a,,900,\n4,a,0,,\n";
    let list = format!("time_ms,resource,Amount: tokens,FINAL:tokens,rejected\n{rows}");
    assert_eq!(decisions(rules, &list), "pass pass block pass block");
}

#[test]
fn a_wrong_password_in_a_log_counts_as_a_failure() {
    let rules = "rule = [{ resource = '/login', each_origin = true, counts = 'failures', rate = '1 per 15m' }]";
    let line = |(second, status)| {
        format!(
            "192.0.2.1 - - [01/Mar/2025:12:00:0{second} +0000] \"POST /login HTTP/1.1\" {status} 0\n"
        )
    };
    let log: String = [200, 200, 401, 200]
        .into_iter()
        .enumerate()
        .map(line)
        .collect();
    let run = Folder::new()
        .with("rules.toml", rules)
        .with("in.log", &log)
        .run("replay in.log --rules rules.toml --decisions -");
    assert_eq!(
        column(&run.clean(), "decision"),
        ["pass", "pass", "pass", "block"]
    );
}
