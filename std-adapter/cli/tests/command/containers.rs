//! Lines as Docker and Kubernetes store them.

use serde_json::json;

use crate::{Folder, call, stored};

const LINE: &str = r#"192.0.2.1 - - [01/Mar/2025:12:00:00 +0000] "GET /a HTTP/1.1" 200 5"#;
const TIME: &str = "2025-03-01T12:00:00.123456789Z";

fn docker(stream: &str, text: &str) -> String {
    format!("{}\n", json!({"log": text, "stream": stream, "time": TIME}))
}

fn kubernetes(stream: &str, text: &str) -> String {
    let tag = if text.ends_with('\n') { "F" } else { "P" };
    format!("{TIME} {stream} {tag} {}\n", text.trim_end_matches('\n'))
}

fn seconds(log: &str, format: &str) -> String {
    let folder = Folder::new().with("log", log);
    let options = format!("replay log --seconds - --format {format}");
    folder.run(&options).clean()
}

#[test]
fn every_format_reads_the_same_when_wrapped() {
    for (name, format) in [
        ("servers/apache-vhost", "log"),
        ("servers/caddy", "caddy"),
        ("servers/haproxy", "haproxy"),
        ("cases/istio", "envoy"),
        ("cases/w3c", "w3c"),
    ] {
        let log = stored(&format!("{name}.log")).replace('\r', "");
        for wrap in [docker, kubernetes] {
            let lines = log.split_inclusive('\n').chain(["\n"]);
            let wrapped: String = lines.map(|line| wrap("stderr", line)).collect();
            assert_eq!(seconds(&wrapped, format), seconds(&log, format));
        }
    }
}

#[test]
fn the_parts_of_a_long_line_are_joined_across_the_other_stream() {
    let long = LINE.replace("/a", &format!("/b?{}", "x".repeat(40_000))) + "\n";
    let (first, second, last) = (&long[..16_384], &long[16_384..32_768], &long[32_768..]);
    let short = format!("{LINE}\n");
    for wrap in [docker, kubernetes] {
        let parts = [
            wrap("stdout", first),
            wrap("stderr", &short),
            wrap("stdout", second),
            wrap("stdout", last),
        ];
        let plain = [&*short, &long].concat();
        assert_eq!(seconds(&parts.concat(), "log"), seconds(&plain, "log"));

        let folder = Folder::new()
            .with("cut", parts[..3].concat())
            .with("endless", parts[0].repeat(9) + &parts[3] + &parts[1]);
        folder.run("replay cut").warns("the request is cut off");
        folder.run("replay endless").warns("it is longer than");
    }
    let at_a_space = kubernetes("stdout", &LINE[..10]) + &kubernetes("stdout", &short[10..]);
    assert_eq!(call(&at_a_space, &[]), "/a 192.0.2.1 ok 0");
}

#[test]
fn dockers_fields_may_be_in_any_order() {
    let record = json!({"attrs": {"tag": "web"}, "log": LINE, "stream": "stdout"});
    assert_eq!(call(&record.to_string(), &[]), "/a 192.0.2.1 ok 0");
}

#[test]
fn a_programs_own_field_named_log_is_left_alone() {
    let line = r#"{"log":"access","ts":1740830400,"ip":"192.0.2.1","uri":"/a"}"#;
    let fields = "--field=end=ts,client=ip,uri=uri";
    assert_eq!(call(line, &[fields]), "/a 192.0.2.1 ok 0");
}
