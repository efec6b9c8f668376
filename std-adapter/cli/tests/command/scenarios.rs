//! Every decision and every second of the scenarios, against what Sentinel did or should have done.

use std::{collections::BTreeSet, fs, path::Path};

use crate::{Folder, Run};

#[test]
fn recorded_scenarios_match() {
    assert_eq!(compare_all("recorded"), 14);
}

#[test]
fn corrected_scenarios_match() {
    assert_eq!(compare_all("corrected"), 8);
}

fn compare_all(group: &str) -> usize {
    let scenarios = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scenarios");
    let folders = fs::read_dir(scenarios.join(group)).unwrap();
    folders.map(|it| compare(&it.unwrap().path())).count()
}

fn compare(scenario: &Path) {
    let folder = Folder::new();
    let mut command = folder.command("replay --decisions decisions.csv --seconds seconds.csv");
    command.arg(scenario.join("requests.csv"));
    for kind in ["flow", "degrade", "system"] {
        let rules = scenario.join(format!("{kind}.json"));
        if rules.exists() {
            command.arg(format!("--sentinel-{kind}")).arg(rules);
        }
    }
    let run = Run::of(&mut command);
    assert!(run.succeeded, "{}: {}", scenario.display(), run.stderr);

    let expected = |name| fs::read_to_string(scenario.join(name)).unwrap();
    let has_waits = expected("decisions.csv").contains(",wait,");
    for name in ["decisions.csv", "seconds.csv"] {
        let want = rows(&expected(name), has_waits);
        let got = rows(&folder.read(name), has_waits);
        assert_eq!(
            want.difference(&got).next(),
            got.difference(&want).next(),
            "{name} of {}: expected on the left",
            scenario.display()
        );
    }
}

fn rows(table: &str, drops_response_time: bool) -> BTreeSet<String> {
    let header = table.lines().next().unwrap();
    let is_kept = |title: &str| !(drops_response_time && title.ends_with("rt_ms"));
    let row = |line: &str| {
        let cells = line.split(',').zip(header.split(','));
        let kept = cells.filter(|(_, title)| is_kept(title));
        kept.map(|(cell, _)| cell).collect::<Vec<_>>().join(",")
    };
    let rows: BTreeSet<_> = table.lines().map(row).collect();
    assert_eq!(rows.len(), table.lines().count(), "a row is repeated");
    rows
}
