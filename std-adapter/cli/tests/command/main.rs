//! Runs the `leapstat` binary as its users do.

mod access_log;
mod cases;
mod check;
mod containers;
mod formats;
mod haproxy;
mod keys;
mod layer;
mod outcomes;
mod outputs;
mod quotas;
mod report;
mod request_list;
mod scenarios;
mod servers;
mod suggest;
mod w3c;
mod waiting;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use tempfile::TempDir;

/// A folder to run in.
struct Folder(TempDir);

struct Run {
    succeeded: bool,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::write(self.path(name), content).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_leapstat"));
        command.current_dir(&self.0).args(arguments.split(' '));
        command
    }

    fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// With `more` arguments, which may have spaces in them.
    fn run_with(&self, arguments: &str, more: &[&str]) -> Run {
        Run::of(self.command(arguments).args(more))
    }

    /// With a copy of a file under `tests/logs`.
    fn with_log(self, name: &str, source: &str) -> Self {
        self.with(name, stored(source))
    }
}

/// The text of a file under `tests/logs`.
fn stored(name: &str) -> String {
    let logs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/logs");
    fs::read_to_string(logs.join(name)).unwrap()
}

/// Replays `log` under one rule, given as the keys of its table, and prints the decisions.
fn decide(log: &str, rule: &str, options: &[&str]) -> Run {
    let folder = Folder::new()
        .with("log", log)
        .with("rules.toml", format!("[[rule]]\n{rule}"));
    folder.run_with("replay log --rules rules.toml --decisions -", options)
}

/// The one call in `line`, as `resource origin outcome milliseconds`. An abandoned call is not timed.
#[track_caller]
fn call(line: &str, options: &[&str]) -> String {
    let folder = Folder::new().with("log", line);
    let table = folder.run_with("replay log --seconds -", options).clean();
    let last = table.lines().rfind(|row| !row.contains(",,")).unwrap();
    let [_, resource, origin, _, _, ended, failed, millis, _] = Vec::from_iter(last.split(','))[..]
    else {
        panic!("{last}");
    };
    match (ended, failed) {
        ("0", _) => format!("{resource} {origin} abandoned"),
        (_, "0") => format!("{resource} {origin} ok {millis}"),
        _ => format!("{resource} {origin} failed {millis}"),
    }
}

impl Run {
    fn of(command: &mut Command) -> Self {
        let Output {
            status,
            stdout,
            stderr,
        } = command.output().unwrap();
        let stderr = String::from_utf8(stderr).unwrap();
        assert!(matches!(status.code(), Some(0 | 1)), "{status}: {stderr}");
        Self {
            succeeded: status.success(),
            stdout: String::from_utf8(stdout).unwrap(),
            stderr,
        }
    }

    /// What it printed, having succeeded without a warning.
    #[track_caller]
    fn clean(self) -> String {
        assert_eq!((self.succeeded, &*self.stderr), (true, ""));
        self.stdout
    }

    /// What it printed, having succeeded with this warning.
    #[track_caller]
    fn warns(self, part: &str) -> String {
        assert!(self.succeeded, "{}", self.stderr);
        assert_has(&self.stderr, part);
        self.stdout
    }

    #[track_caller]
    fn fails(self, part: &str) {
        assert_eq!((self.succeeded, &*self.stdout), (false, ""));
        assert_has(&self.stderr, part);
    }
}

/// The cells under `title`, in a table that has no quotes.
fn column<'a>(table: &'a str, title: &str) -> Vec<&'a str> {
    let mut rows = table.lines().map(|row| row.split(','));
    let position = rows.next().unwrap().position(|it| it == title).unwrap();
    rows.map(|mut row| row.nth(position).unwrap()).collect()
}

/// With one space between words.
fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is missing from:\n{text}");
}
