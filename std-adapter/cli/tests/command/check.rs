use crate::{Folder, assert_has};

const FLOW: &str = r#"[
  {"resource": "checkout", "count": 100},
  {"resource": "db", "count": 5, "strategy": 2, "refResource": "report", "clusterMode": true},
  {"resource": "mail", "count": 2, "clusterMode": true, "clusterConfig": {"flowId": 1}}
]"#;

#[test]
fn each_rule_is_a_line_of_words() {
    let folder = Folder::new().with("rules.toml", include_str!("../../sample/rules.toml"));
    let words = folder.run("check rules.toml").clean();
    assert_eq!(words.lines().count(), 3);
    assert_has(words.lines().next().unwrap(), "/login");
    assert_eq!(folder.run("check --rules rules.toml").clean(), words);
}

#[test]
fn sentinel_rules_migrate_to_toml_that_says_the_same() {
    let folder = Folder::new()
        .with(
            "flow",
            include_str!("../scenarios/recorded/mixed/flow.json"),
        )
        .with(
            "degrade",
            include_str!("../scenarios/recorded/mixed/degrade.json"),
        )
        .with(
            "system",
            include_str!("../scenarios/recorded/mixed/system.json"),
        )
        .with(
            "in.csv",
            include_str!("../scenarios/recorded/mixed/requests.csv"),
        );
    let sentinel = "--sentinel-flow flow --sentinel-degrade degrade --sentinel-system system";
    let toml = folder.run(&format!("check --toml {sentinel}")).clean();
    let folder = folder.with("rules.toml", toml);
    for command in ["check", "replay in.csv --decisions -"] {
        assert_eq!(
            folder.run(&format!("{command} --rules rules.toml")).clean(),
            folder.run(&format!("{command} {sentinel}")).clean()
        );
    }
}

#[test]
fn unsupported_rules_are_refused_unless_skipped_and_then_listed() {
    let folder = Folder::new()
        .with("flow.json", FLOW)
        .with("in.csv", "time_ms,resource\n0,checkout\n");
    for command in ["check", "replay in.csv"] {
        let command = format!("{command} --sentinel-flow flow.json");
        folder.run(&command).fails("flow.json: line 3: rule 2");
        folder.run(&command).fails("--instances");

        let run = folder.run(&format!("{command} --skip-unsupported"));
        assert_has(&run.stderr, "rule 2");
        assert_has(&run.warns("`clusterMode`"), "checkout");
    }
}

#[test]
fn cluster_rules_scale_with_the_instances() {
    let folder = Folder::new().with("flow.json", FLOW);
    let run = folder.run("check --toml --sentinel-flow flow.json --instances 3 --skip-unsupported");
    assert_has(&run.warns("`strategy`"), "fleet_rate = \"6");
}

#[test]
fn a_bad_file_is_an_error_with_its_line() {
    let folder = Folder::new().with("rules.toml", "[[rule]]\nresource = \"a\"\nrat = \"1/s\"\n");
    folder.run("check rules.toml").fails("line 3: unknown key");
    folder.run("check none.toml").fails("none.toml");
    folder.run("check").fails("name a rule file");
}

#[test]
fn sentinels_rules_given_as_toml_are_told_their_option() {
    let json = r#"[{"resource": "r", "count": 1}]"#;
    let folder = Folder::new().with("flow.JSON", json).with("bad.toml", "=");
    for part in ["line 1: not valid TOML", "--sentinel-flow"] {
        folder.run("check flow.JSON").fails(part);
    }
    for command in ["check bad.toml", "check none.json"] {
        assert!(!folder.run(command).stderr.contains("--sentinel"));
    }
}

#[test]
fn a_fresh_quota_is_a_warning_given_the_rules_in_force() {
    let rule = |rate: &str| format!("[[rule]]\nresource = 'r'\nper = 'tenant'\nrate = '{rate}'");
    let folder = Folder::new()
        .with("old", rule("20 a day"))
        .with("higher", rule("30 a day"))
        .with("weekly", rule("140 a week"))
        .with("by-user", rule("20 a day").replace("tenant", "user"));
    folder.run("check higher --replaces old").clean();
    folder.run("check weekly --replaces old").clean();
    let run = folder.run("check by-user --replaces old");
    run.warns("gives everyone a fresh quota");
    folder.run("check old --replaces none").fails("none");
}

#[test]
fn a_fraction_that_means_zero_is_a_warning_with_its_file_and_line() {
    let json = "[\n{\"resource\":\"r\",\"grade\":2,\"count\":0.2,\"timeWindow\":5}]";
    let folder = Folder::new().with("degrade.json", json);
    let run = folder.run("check --sentinel-degrade degrade.json");
    let words = run.warns("degrade.json: line 2: rule 1 (\"r\"): `count`: 0.2 means 0");
    assert_has(&words, "more than 0 calls fail");
}
