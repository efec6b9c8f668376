use std::{fs::File, io::Write};

use flate2::{Compression, write::GzEncoder};

use crate::{Folder, Run, assert_has, column};

const LINE: &str = r#"192.0.2.1 - - [01/Mar/2025:12:00:00 +0000] "GET /a?b=c HTTP/1.1" 200 5"#;
const ROW: &str = "1740830400000,/a,192.0.2.1,1,0,1,0,0,0";

fn replay(log: impl AsRef<[u8]>) -> Run {
    Folder::new().with("log", log).run("replay log --seconds -")
}

/// The row of the only origin.
fn origin_row(log: impl AsRef<[u8]>) -> String {
    let table = replay(log).clean();
    let mut rows = table.lines().skip(1).filter(|row| !row.contains(",,"));
    rows.next().unwrap().into()
}

#[test]
fn spellings_of_one_call_read_alike() {
    for log in [
        LINE.into(),
        format!("\u{feff}{LINE}\r\n\r\n"),
        format!("\n  \n{LINE}\r"),
        format!(r#"{LINE} "https://example.com/" "an [odd] \"agent\"" 0.003 upstream=-"#),
        LINE.replace("12:00:00 +0000", "17:45:00 +0545"),
        LINE.replace(
            "01/Mar/2025:12:00:00 +0000",
            "01/MAR/2025:02:30:00.250 -0930",
        ),
        LINE.replace("- -", r"- two [words] \x22"),
        LINE.replace("b=c", r#"b=\"c d\\"#),
        LINE.replace("HTTP/1.1", "HTTP/2.0"),
    ] {
        assert_eq!(origin_row(&log), ROW, "{log}");
    }
}

#[test]
fn clients_can_be_ipv6_and_server_errors_fail() {
    let log = LINE.replace("192.0.2.1", "2001:db8::1");
    let failed = origin_row(log.replace(" 200 ", " 500 "));
    assert_eq!(failed, "1740830400000,/a,2001:db8::/64,1,0,1,1,0,0");
    assert_eq!(origin_row(LINE.replace(" 200 ", " 404 ")), ROW);
    let abandoned = origin_row(LINE.replace(" 200 ", " 499 "));
    assert_eq!(abandoned, "1740830400000,/a,192.0.2.1,1,0,0,0,0,0");
}

#[test]
fn requests_that_are_not_http_share_one_resource() {
    for request in ["", "-", r"\x16\x03\x01", "t3 12.1.2", "GET  HTTP/1.1"] {
        let log = LINE.replace("GET /a?b=c HTTP/1.1", request);
        assert_eq!(origin_row(log), ROW.replace("/a", "-"));
    }
}

#[test]
fn paths_that_are_not_utf8_stay_distinct() {
    let (head, tail) = LINE.split_once('?').unwrap();
    let line = |byte| [head.as_bytes(), &[byte, b'?'], tail.as_bytes(), b"\n"].concat();
    let table = replay([line(0xfe), line(0xff)].concat()).clean();
    assert_has(&table, r",/a\xfe,,1,");
    assert_has(&table, r",/a\xff,,1,");
}

#[test]
fn unreadable_lines_are_reported_with_their_numbers() {
    let lines = [
        "junk".into(),
        String::new(),
        LINE.replace("01/Mar", "30/Feb"),
        LINE.replace("2025", "1969"),
        format!("10.0.0.1 {LINE}"),
        LINE[..55].into(),
        "x".repeat(200_000),
        LINE.into(),
    ];
    let folder = Folder::new().with("log", lines.join("\n"));
    let run = folder.run("replay log --decisions out.csv");
    for part in [
        "line 1: it is not in the common or combined log format",
        "line 3: the time \"30/Feb/2025:12:00:00 +0000\" is not like",
        "line 4: the time \"01/Mar/1969:12:00:00 +0000\" is not between",
        "line 5: it is not in the common or combined log format: expected `client",
        "line 6: it is not in the common or combined log format: the request is cut off",
        "line 7: it is longer than",
    ] {
        assert_has(&run.stderr, part);
    }
    let report = run.warns("skipped 6 unreadable lines");
    assert_has(&report, "Not replayed: 6 unreadable lines");
    assert_has(&folder.read("out.csv"), "\n7,pass,");
}

#[test]
fn an_input_with_no_readable_line_is_an_error() {
    replay("").fails("it holds no calls");
    replay("junk\n".repeat(25)).fails("and 15 more");
    replay("time_ms,resource\n1,a\n").fails("--format csv");
    Folder::new().run("replay log").fails("cannot read log");
}

#[test]
fn standard_input_reads_like_a_file() {
    let folder = Folder::new().with("log", LINE);
    let log = File::open(folder.path("log")).unwrap();
    let piped = Run::of(folder.command("replay -").stdin(log));
    assert_eq!(piped.clean(), folder.run("replay log").clean());
}

#[test]
fn several_files_are_one_traffic_whether_or_not_they_are_gzipped() {
    let gzipped = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        writeln!(encoder, "{text}").unwrap();
        encoder.finish().unwrap()
    };
    let earlier = gzipped(&LINE.replace("12:00:00", "11:00:00"));
    let folder = Folder::new()
        .with("a.log", format!("junk\n{LINE}"))
        .with("empty.log", "")
        .with("b.log.gz", [gzipped(LINE), earlier.clone()].concat())
        .with("c.csv.gz", gzipped("time_ms,resource\n5,a"))
        .with("cut.gz", &earlier[..earlier.len() - 12]);
    let run = folder.run("replay a.log empty.log b.log.gz c.csv.gz --decisions -");
    let table = run.warns("a.log: skipped 1 unreadable line");
    assert_eq!(column(&table, "row"), ["5", "4", "2", "3"]);

    folder
        .run("replay a.log cut.gz")
        .fails("cannot read cut.gz");
    folder
        .run("replay empty.log empty.log")
        .fails("no input holds a call");
    folder
        .run("replay a.log b.log.gz --seconds b.log.gz")
        .fails("it is also an input");
}

#[test]
fn a_word_that_may_not_be_the_client_is_never_taken_for_it() {
    for names in [
        "shop.example 192.0.2.1 -",
        "shop.example - 192.0.2.1",
        "203.0.113.5 192.0.2.1 - -",
        "203.0.113.5 - 192.0.2.1 - -",
        "access.log:192.0.2.1 - -",
        "192.0.2.1,10.0.0.2 - -",
        "Mar 1 12:00:00 web nginx: 192.0.2.1 - -",
    ] {
        replay(LINE.replace("192.0.2.1 - -", names)).fails("--log-format");
    }
    for (names, client) in [
        ("host.example - ann", "host.example"),
        ("shop.example 192.0.2.1 - ann", "192.0.2.1"),
        ("_ 2001:db8::1 - -", "2001:db8::/64"),
        ("unix: - -", "unix:"),
        ("[2001:db8::1]:80 - -", "2001:db8::/64"),
        ("192.0.2.9:80 - two words", "192.0.2.9"),
    ] {
        let row = origin_row(LINE.replace("192.0.2.1 - -", names));
        assert_eq!(row, ROW.replace("192.0.2.1", client));
    }
}

#[test]
fn paths_take_the_names_of_their_routes() {
    let paths = [
        "/users/7",
        "/users/me",
        "/users/8/",
        "/files/a/b",
        "/orders/1",
        "/%75sers/7",
    ];
    let log = paths.map(|path| LINE.replace("/a", path)).join("\n");
    let rules = "[[rule]]\nresource = '/users/{id}'\nrate = '9/s'\n\
                 [[rule]]\ninbound = true\nrate = '9/s'\nunless = { resource = '/orders/{id}' }\n";
    let folder = Folder::new().with("log", log).with("rules.toml", rules);
    let replay = |routes| {
        folder.run(&format!(
            "replay log --rules rules.toml --seconds - {routes}"
        ))
    };
    let table = replay("--route /users/me --route /files/{*rest}").clean();
    let mut resources = column(&table, "resource");
    resources.dedup();
    let expected = [
        "/%75sers/7",
        "/files/{*rest}",
        "/orders/{id}",
        "/users/8/",
        "/users/me",
        "/users/{id}",
    ];
    assert_eq!(resources[..6], expected);

    replay("--route /users/:id").fails("is not like /users/{id}");
    replay("--route /a/{b").fails("cannot use --route");
    replay("--route /users/{name}").warns("\"/users/{id}\" is not used as a route");
}

#[test]
fn calls_run_in_time_order_and_ties_in_input_order() {
    let later = LINE.replace("12:00:00", "12:00:01");
    let folder = Folder::new().with("log", [&later, LINE, &later, LINE].join("\n"));
    let table = folder.run("replay log --decisions -").clean();
    let rows: String = table.lines().skip(1).map(|row| &row[..1]).collect();
    assert_eq!(rows, "2413");
}

/// Long enough for several batches, which several threads parse.
#[test]
fn a_long_log_keeps_the_numbers_of_its_lines_and_rows() {
    let is_bad = |line: u32| line.is_multiple_of(9_000);
    let line = |line: u32| match line {
        _ if is_bad(line) => "noise\n".into(),
        _ if line.is_multiple_of(7) => format!("{}\n", LINE.replace("/a", "/closed")),
        _ => format!("{LINE}\n"),
    };
    let folder = Folder::new()
        .with("log", (1..=40_000).map(line).collect::<String>())
        .with("rules", "[[rule]]\nresource = '/closed'\ndeny = true");
    let run = folder.run("replay log --rules rules --decisions -");
    let table = run.warns("  line 36000: ");
    let rows = (1..=40_000).filter(|&line| !is_bad(line));
    let decision = |row| if row % 7 == 0 { "block" } else { "pass" };
    let (rows, decisions): (Vec<_>, Vec<_>) = rows.map(|it| (it.to_string(), decision(it))).unzip();
    assert!(column(&table, "row") == rows && column(&table, "decision") == decisions);
}
