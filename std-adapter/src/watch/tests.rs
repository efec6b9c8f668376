//! Ways to save a file, one look at a time, and then the thread.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver, TryRecvError},
    },
    time::{Duration, UNIX_EPOCH},
};

use tempfile::TempDir;

use super::{RuleWatcher, WatchError, WatchedFile};
use crate::{Engine, Rate, Rule, rules::WarningKind};

/// Only keeps a failure from hanging.
const PATIENCE: Duration = Duration::from_secs(60);

fn text(limit: u32) -> String {
    format!("[[rule]]\nresource = 'a'\nrate = '{limit}/s'\n")
}

fn rule(limit: u32) -> Rule {
    Rule::new("a", Rate::per_second(limit))
}

/// A file with a limit of 1.
fn saved() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("rules.toml");
    fs::write(&path, text(1)).unwrap();
    (folder, path)
}

fn watched() -> (TempDir, PathBuf, WatchedFile) {
    let (folder, path) = saved();
    let (file, rules) = WatchedFile::open(path.clone()).unwrap();
    assert_eq!(rules, [rule(1)]);
    (folder, path, file)
}

/// What the second look finds. Those around it must find nothing.
#[track_caller]
fn news(file: &mut WatchedFile) -> Result<Vec<Rule>, String> {
    assert!(file.look().is_none());
    let news = file.look().expect("the file is at rest");
    assert!(file.look().is_none() && file.look().is_none());
    news.map_err(|error| error.to_string())
}

fn set_time(path: &Path, seconds: u64) {
    let file = File::options().write(true).open(path).unwrap();
    let time = UNIX_EPOCH + Duration::from_secs(seconds);
    file.set_modified(time).unwrap();
}

#[test]
fn a_file_that_is_truncated_and_written_loads_only_when_whole() {
    let (_folder, path, mut file) = watched();
    let mut writer = File::create(path).unwrap();
    for limit in [2, 3, 4] {
        assert!(file.look().is_none());
        writer.write_all(text(limit).as_bytes()).unwrap();
    }
    assert_eq!(news(&mut file).unwrap(), [rule(2), rule(3), rule(4)]);
}

#[test]
fn two_saves_that_are_caught_at_the_same_place_are_not_a_file_at_rest() {
    let (_folder, path, mut file) = watched();
    for save in [1, 2] {
        fs::write(&path, text(2)).unwrap();
        set_time(&path, save);
        assert!(file.look().is_none());
    }
}

#[test]
fn a_text_that_is_saved_again_before_every_look_still_loads() {
    let (_folder, path, mut file) = watched();
    let found = [1, 2, 3, 4].map(|save| {
        fs::write(&path, text(2)).unwrap();
        set_time(&path, save);
        file.look().map(Result::unwrap)
    });
    assert_eq!(found, [None, None, Some(vec![rule(2)]), None]);
}

#[test]
fn a_file_may_be_moved_away_and_another_renamed_into_its_place() {
    let (folder, path, mut file) = watched();
    for limit in [2, 3] {
        fs::rename(&path, folder.path().join("rules.toml~")).unwrap();
        assert!(file.look().is_none());
        fs::write(folder.path().join("new"), text(limit)).unwrap();
        fs::rename(folder.path().join("new"), &path).unwrap();
        assert_eq!(news(&mut file).unwrap(), [rule(limit)]);
    }
}

#[cfg(unix)]
#[test]
fn it_follows_the_links_that_kubernetes_swaps() {
    use std::os::unix::fs::symlink;

    let folder = TempDir::new().unwrap();
    let at = |name: &str| folder.path().join(name);
    let publish = |limit: u32| {
        let version = format!("..{limit}");
        fs::create_dir(at(&version)).unwrap();
        fs::write(at(&version).join("rules.toml"), text(limit)).unwrap();
        symlink(version, at("..data_tmp")).unwrap();
        fs::rename(at("..data_tmp"), at("..data")).unwrap();
    };
    publish(1);
    symlink("..data/rules.toml", at("rules.toml")).unwrap();
    let (mut file, _) = WatchedFile::open(at("rules.toml")).unwrap();

    for limit in [2, 3] {
        publish(limit);
        fs::remove_dir_all(at(&format!("..{}", limit - 1))).unwrap();
        assert_eq!(news(&mut file).unwrap(), [rule(limit)]);
    }
}

#[test]
fn the_text_decides_and_not_its_time_or_length() {
    let (_folder, path, mut file) = watched();
    set_time(&path, 1);
    assert!(file.look().is_none() && file.look().is_none());
    fs::write(&path, text(2)).unwrap();
    set_time(&path, 1);
    assert_eq!(news(&mut file).unwrap(), [rule(2)]);
}

#[test]
fn each_fault_is_reported_once_and_so_is_its_end() {
    let (_folder, path, mut file) = watched();
    let faults: [(&[u8], _); 3] = [
        (b"[[rule]]\nresource = 'a'\nrate = 'fast'", "line 3"),
        (b"", "the file is empty"),
        (b"\xff\xfe[\0", "not UTF-8"),
    ];
    for (bytes, cause) in faults {
        fs::write(&path, bytes).unwrap();
        let error = news(&mut file).unwrap_err();
        assert!(
            error.contains("rules.toml") && error.contains(cause),
            "{error}"
        );
    }
    fs::remove_file(&path).unwrap();
    news(&mut file).unwrap_err();

    fs::write(&path, format!("\u{feff}{}", text(1).replace('\n', "\r\n"))).unwrap();
    assert_eq!(news(&mut file).unwrap(), [rule(1)]);
}

/// By a rename, so that no stall of this thread shows the watcher half a file.
fn replace(path: &Path, text: &str) {
    fs::write(path.with_extension("new"), text).unwrap();
    fs::rename(path.with_extension("new"), path).unwrap();
}

type Reports = Receiver<Result<Vec<Rule>, WatchError>>;

/// `after_error` runs on the watcher's thread.
fn start(
    engine: &Engine,
    path: &Path,
    after_error: impl Fn() + Send + 'static,
) -> (RuleWatcher, Reports) {
    let (sender, reports) = mpsc::channel();
    let watcher = RuleWatcher::start(engine, path, Duration::ZERO, move |result| {
        let has_failed = result.is_err();
        sender.send(result.map(|it| it.rules().to_vec())).unwrap();
        if has_failed {
            after_error();
        }
    });
    assert_eq!(reports.try_recv().unwrap().unwrap(), [rule(1)]);
    (watcher.unwrap(), reports)
}

#[test]
fn the_old_rules_stay_through_bad_files_and_panics_until_it_is_dropped() {
    let ((_folder, path), engine) = (saved(), Engine::new());
    let (watcher, reports) = start(&engine, &path, || panic!("in a report"));
    let save = |text: &str| {
        replace(&path, text);
        reports.recv_timeout(PATIENCE).unwrap()
    };

    assert!(matches!(save("[[rule"), Err(WatchError::Read(_))));
    let needs_a_fleet = "[[rule]]\nresource = 'a'\nfleet_rate = '9/s'\nlocal_limit = 3";
    assert!(matches!(save(needs_a_fleet), Err(WatchError::Rules(_))));
    assert_eq!(engine.rules(), [rule(1)]);
    assert_eq!(save(&text(2)).unwrap(), [rule(2)]);
    assert_eq!(engine.rules(), [rule(2)]);

    drop(watcher);
    assert_eq!(reports.try_recv().unwrap_err(), TryRecvError::Disconnected);
}

#[test]
fn each_load_comes_with_its_warnings() {
    let ((_folder, path), (sender, reports)) = (saved(), mpsc::channel());
    let daily = "[[rule]]\nresource = 'a'\neach_origin = true\nrate = '20 a day'\n";
    replace(&path, &[daily, "burst = 0"].concat());
    let _watcher = RuleWatcher::start(&Engine::new(), &path, Duration::ZERO, move |result| {
        let kinds = Vec::from_iter(result.unwrap().warnings().iter().map(|it| it.kind()));
        sender.send(kinds).unwrap();
    });
    assert_eq!(reports.try_recv().unwrap(), [WarningKind::EmptyBucket]);

    for (more, kinds) in [
        ("counts = 'calls'", &[WarningKind::FreshQuota][..]),
        ("counts='calls'", &[]),
    ] {
        replace(&path, &[daily, more].concat());
        assert_eq!(reports.recv_timeout(PATIENCE).unwrap(), kinds);
    }
}

#[test]
fn its_own_report_may_drop_it() {
    let ((_folder, path), slot) = (saved(), Arc::new(Mutex::new(None)));
    let shared = slot.clone();
    let stop = move || *shared.lock().unwrap() = None;
    let (watcher, reports) = start(&Engine::new(), &path, stop);
    *slot.lock().unwrap() = Some(watcher);

    replace(&path, "[[rule");
    reports.recv_timeout(PATIENCE).unwrap().unwrap_err();
    let end = reports.recv_timeout(PATIENCE).unwrap_err();
    assert_eq!(end, mpsc::RecvTimeoutError::Disconnected);
    assert!(slot.lock().unwrap().is_none());
}

#[test]
fn it_does_not_start_without_good_rules() {
    let (folder, _) = saved();
    let missing = folder.path().join("missing.toml");
    let started = RuleWatcher::start(&Engine::new(), missing, PATIENCE, |_| unreachable!());
    assert!(started.unwrap_err().to_string().contains("missing.toml"));
}
