use std::{
    fs,
    io::{self, Write},
    process::Stdio,
};

use crate::{Folder, Run, assert_has};

const CALLS: &str = "time_ms,resource\n1000,a\n";

fn folder() -> Folder {
    Folder::new().with("in.csv", CALLS)
}

#[test]
fn an_output_never_replaces_an_input() {
    let folder = folder().with("flow.json", "[]");
    fs::hard_link(folder.path("in.csv"), folder.path("link.csv")).unwrap();
    for arguments in [
        "replay in.csv --decisions ./in.csv",
        "replay in.csv --seconds link.csv",
        "replay in.csv --sentinel-flow flow.json --plot flow.json",
    ] {
        folder.run(arguments).fails("it is also an input");
    }
    let mut redirected = folder.command("replay - --format csv --seconds in.csv");
    redirected.stdin(fs::File::open(folder.path("in.csv")).unwrap());
    Run::of(&mut redirected).fails("it is also an input");
    assert_eq!(folder.read("in.csv"), CALLS);
    assert_eq!(folder.read("flow.json"), "[]");
}

#[test]
fn two_outputs_never_share_a_path() {
    for paths in ["out --seconds ./out", "- --seconds -"] {
        let run = folder().run(&format!("replay in.csv --decisions {paths}"));
        run.fails("it is also another output");
    }
}

#[test]
fn a_failed_run_leaves_outputs_as_they_were() {
    let folder = folder().with("bad.log", "junk").with("old.csv", "old");
    for (rest, cause) in [
        ("bad.log", "no line is readable"),
        ("in.csv --plot none/a.svg", "cannot write none/a.svg"),
    ] {
        let arguments = format!("replay --decisions old.csv --seconds new.csv {rest}");
        folder.run(&arguments).fails(cause);
        assert_eq!(folder.names(), ["bad.log", "in.csv", "old.csv"]);
        assert_eq!(folder.read("old.csv"), "old");
    }
}

#[test]
fn a_killed_run_leaves_nothing() {
    let folder = Folder::new();
    let mut command = folder.command("replay - --decisions out.csv");
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the outputs are open by the time that it is written.
    let input = child.stdin.as_mut().unwrap();
    input.write_all(&vec![b' '; 4 << 20]).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(folder.names(), [""; 0]);
}

#[cfg(unix)]
#[test]
fn an_output_is_written_through_a_link_and_keeps_its_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = folder().with("real.csv", "old");
    let real = folder.path("real.csv");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, folder.path("link.csv")).unwrap();
    folder.run("replay in.csv --decisions link.csv").clean();
    assert_has(&folder.read("real.csv"), "1,pass");
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_closed_pipe_is_quiet_and_the_other_outputs_are_finished() {
    for arguments in ["--plot out", "--plot out --decisions -"] {
        let folder = folder();
        let (_, closed) = io::pipe().unwrap();
        let mut command = folder.command(&format!("replay in.csv {arguments}"));
        Run::of(command.stdout(closed)).clean();
        assert!(folder.read("out").ends_with("</svg>\n"));
    }
}

#[cfg(unix)]
#[test]
fn names_stay_text() {
    let list = "time_ms,resource,origin\n1000,\"=SUM(1,2)\",\x1b[2J\n\x1b[1m,a,b\n";
    let folder = Folder::new().with("<a>&\x07.csv", list);
    let run = folder.run("replay <a>&\x07.csv --seconds out.csv --plot out.svg");
    let (table, picture) = (folder.read("out.csv"), folder.read("out.svg"));
    assert_has(&table, r#"1000,"'=SUM(1,2)",\u{1b}[2J,1,"#);
    assert_has(&picture, r">&lt;a&gt;&amp;\u{7}.csv<");
    assert_has(&run.stdout, r"\u{1b}[2J");
    for text in [run.stdout, run.stderr, table, picture] {
        assert!(!text.contains(['\x1b', '\x07']), "{text:?}");
    }
}

#[test]
fn a_call_is_exported_when_it_ends_however_much_later() {
    let list = "time_ms,resource,inbound,duration_ms\n1000,a,no,86400000\n900000,b,no,0\n";
    let folder = Folder::new().with("in.csv", list);
    let table = folder.run("replay in.csv --seconds -").clean();
    let rows: Vec<_> = table.lines().skip(1).collect();
    let expected = [
        "1000,a,,1,0,0,0,0,0",
        "900000,b,,1,0,1,0,0,0",
        "86401000,a,,0,0,1,0,86400000,0",
    ];
    assert_eq!(rows, expected);
}
