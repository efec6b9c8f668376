//! Edits of the rules, with a file and without.

use std::{fs, path::PathBuf, sync::mpsc, time::Duration};

use futures_util::future::join_all;
use leapstat_std::{Reload, RuleWatcher, console::Console, rules};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Rig, ask, column, request, send, status};

fn text(limit: u32) -> String {
    format!("# Ours.\n[[rule]]\nname = 'day'\nresource = 'r'\nrate = '{limit} a day'\n")
}

/// Its watcher never looks at the file by itself, so that a test decides what the engine knows.
struct Watched {
    rig: Rig,
    console: Console,
    path: PathBuf,
    reloads: mpsc::Receiver<Reload>,
    watcher: RuleWatcher,
    folder: TempDir,
}

fn watched() -> Watched {
    let (rig, folder) = (Rig::new([]), TempDir::new().unwrap());
    let (path, (report, reloads)) = (folder.path().join("rules.toml"), mpsc::channel());
    fs::write(&path, text(1)).unwrap();
    let report = move |result: Result<_, _>| drop(report.send(result.unwrap()));
    let watcher = RuleWatcher::start(&rig, &path, Duration::from_secs(86_400), report).unwrap();
    let console = rig.console().with_file(&watcher);
    Watched {
        rig,
        console,
        path,
        reloads,
        watcher,
        folder,
    }
}

fn applying(source: &Value) -> String {
    format!("apply&version={}", source["version"].as_str().unwrap())
}

#[tokio::test]
async fn an_edit_is_saved_as_typed_and_is_a_reload() {
    let it = watched();
    assert_eq!(it.rig.passes(9, "r", &[]), 1);
    let source = ask(&it.console, "source", "").await;
    assert_eq!(
        [&source["text"], &source["file"]],
        [&json!(text(1)), &json!(it.path)]
    );

    let typed = format!("\u{feff}{}", text(3).replace('\n', "\r\n"));
    let saved = ask(&it.console, &applying(&source), &typed).await;
    assert_eq!(fs::read_to_string(&it.path).unwrap(), typed);
    assert_eq!(it.rig.passes(9, "r", &[]), 2);
    ask(
        &it.console,
        &applying(&saved),
        text(3).replace("'r'", "'other'"),
    )
    .await;

    drop(it.watcher);
    assert_eq!(
        Vec::from_iter(it.reloads.iter().map(|reload| reload.warnings().len())),
        [0, 0, 1]
    );
    assert_eq!(fs::read_dir(it.folder.path()).unwrap().count(), 1);
    let (status, fault) = send(&it.console, request("source", "")).await;
    assert!(status == 500 && fault.to_string().contains("no longer watched"));
}

#[tokio::test]
async fn a_bad_edit_is_told_its_line_and_changes_nothing() {
    let it = watched();
    let (apply, before) = (
        applying(&ask(&it.console, "source", "").await),
        it.rig.rules(),
    );
    let needs_fleet = text(2).replace("rate", "local_limit = 1\nfleet_rate");
    for (edit, line) in [
        (text(2).replace("a day", "a dya"), 5),
        (text(2) + "[[", 6),
        (String::new(), 1),
        (needs_fleet, 6),
    ] {
        for call in ["preview", &apply] {
            let (status, fault) = send(&it.console, request(call, &edit)).await;
            assert_eq!((status, &fault["line"]), (400, &json!(line)), "{fault}");
        }
    }
    assert_eq!(
        (fs::read_to_string(&it.path).unwrap(), it.rig.rules()),
        (text(1), before)
    );
}

#[tokio::test]
async fn a_newer_file_is_not_overwritten_even_before_it_is_loaded() {
    let it = watched();
    let apply = applying(&ask(&it.console, "source", "").await);
    fs::write(&it.path, text(7)).unwrap();
    for call in [&apply, "apply"] {
        assert_eq!(status(&it.console, call, text(2)).await, 409);
    }
    assert_eq!(fs::read_to_string(&it.path).unwrap(), text(7));
}

#[tokio::test]
async fn of_edits_that_race_one_wins() {
    let (it, bare) = (watched(), Rig::reading(&text(1)));
    // Consoles that share a file need share nothing else.
    let with_file = Vec::from_iter((0..8).map(|_| it.rig.console().with_file(&it.watcher)));
    for (rig, consoles) in [(&it.rig, with_file), (&bare, vec![bare.console(); 8])] {
        for round in 1..=30 {
            let apply = applying(&ask(&consoles[0], "source", "").await);
            let edits = Vec::from_iter((0..8).map(|number| text(10 * round + number)));
            let statuses = join_all(
                consoles
                    .iter()
                    .zip(&edits)
                    .map(|(console, edit)| status(console, &apply, edit)),
            )
            .await;
            assert_eq!(statuses.iter().filter(|&&status| status == 409).count(), 7);
            let winner = statuses.iter().position(|&status| status == 200).unwrap();
            assert_eq!(rig.rules(), rules::from_toml(&edits[winner]).unwrap());
        }
    }
    assert_eq!(rules::read_toml(&it.path).unwrap(), it.rig.rules());
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_and_its_files_permissions_stay_and_a_read_only_file_is_left_alone() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let it = watched();
    let target = it.folder.path().join("target.toml");
    fs::rename(&it.path, &target).unwrap();
    symlink("target.toml", &it.path).unwrap();
    for (mode, expected, limit) in [(0o444, 500, 1), (0o664, 200, 2)] {
        fs::set_permissions(&target, fs::Permissions::from_mode(mode)).unwrap();
        let apply = applying(&ask(&it.console, "source", "").await);
        assert_eq!(status(&it.console, &apply, text(2)).await, expected);
        assert_eq!(fs::read_to_string(&target).unwrap(), text(limit));
        assert_eq!(it.rig.rules(), rules::from_toml(&text(limit)).unwrap());
        assert_eq!(
            fs::metadata(&target).unwrap().permissions().mode() & 0o777,
            mode
        );
        assert!(it.path.is_symlink());
    }
}

#[tokio::test]
async fn without_a_file_the_rules_in_force_are_edited() {
    let rig = Rig::reading(&text(1));
    let console = rig.console();
    let source = ask(&console, "source", "").await;
    assert_eq!(
        [&source["text"], &source["file"]],
        [&json!(rules::to_toml(&rig.rules())), &Value::Null]
    );
    let saved = ask(&console, &applying(&source), text(2)).await;
    assert_eq!(rig.passes(9, "r", &[]), 2);
    rig.set_rules([]).unwrap();
    assert_eq!(status(&console, &applying(&saved), text(3)).await, 409);
}

#[tokio::test]
async fn a_preview_tells_each_change_and_whether_counts_are_kept() {
    let old = r#"rule = [
        { name = "same", resource = "a", rate = "1/d" },
        { name = "raised", resource = "b", rate = "1/d" },
        { name = "rekeyed", resource = "c", rate = "1/d", per = "user" },
        { name = "gone", resource = "d", concurrency = 1 },
    ]"#;
    let new = old
        .replace(r#""b", rate = "1"#, r#""b", rate = "2"#)
        .replace("user", "team");
    let new = new.replace(r#""gone", resource = "d""#, r#""new", resource = "e""#);
    let rig = Rig::reading(old);
    let preview = ask(&rig.console(), "preview", new).await;
    let changes = &preview["changes"];
    assert_eq!(
        column(changes, "rule"),
        json!(["raised", "rekeyed", "new", "gone"])
    );
    assert_eq!(
        column(changes, "keeps_counts"),
        json!([true, false, false, false])
    );
    assert_eq!(changes[1]["after"]["lines"], json!([r#"per = "team""#]));
    assert!(changes[2]["before"].is_null() && changes[3]["after"].is_null());
    assert!(
        preview["warnings"][0]
            .as_str()
            .unwrap()
            .contains("fresh quota")
    );
    assert_eq!(preview["is_reordered"], false);

    let reversed = Vec::from_iter(rig.rules().into_iter().rev());
    let preview = ask(&rig.console(), "preview", rules::to_toml(&reversed)).await;
    assert_eq!(
        json!([preview["count"], preview["is_reordered"]]),
        json!([0, true])
    );
    assert_eq!(rig.rules(), rules::from_toml(old).unwrap());
}
