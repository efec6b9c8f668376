//! Logs that real servers wrote. `../logs/README.md` lists the requests.

use crate::{Folder, column};

const NGINX: &str = r#"log_format timed '$remote_addr - $remote_user [$time_local] "$request" '
    '$status $body_bytes_sent "$http_user_agent" "$http_x_forwarded_for" '
    '$host $upstream_response_time rt=$request_time $msec';"#;

const NGINX_JSON: &str = r#"log_format js escape=json '{"at":"$msec","ip":"$remote_addr",'
    '"xff":"$http_x_forwarded_for","req":"$request","ua":"$http_user_agent","host":"$host",'
    '"status":$status,"took":$request_time}';"#;

const NGINX_FIELDS: &str = "end=at,client=ip,header:X-Forwarded-For=xff,request=req,\
    header:user-agent=ua,host=host,status=status,duration_s=took";

const APACHE: &str = r#"LogFormat "%V %a %l %u %{sec}t.%{usec_frac}t %t \"%m %U%q %H\" %>s %b \"%{User-Agent}i\" \"%{X-Forwarded-For}i\" %D" timed"#;

const LOGS: [(&str, [&str; 2]); 6] = [
    ("nginx", ["--log-format", NGINX]),
    ("nginx-json", ["--log-format", NGINX_JSON]),
    ("nginx-json", ["--field", NGINX_FIELDS]),
    ("apache", ["--log-format", APACHE]),
    ("caddy", ["--format", "caddy"]),
    ("traefik", ["--format", "traefik"]),
];

fn replay(log: &str, rule: &str, options: &str, format: &[&str]) -> String {
    let folder = Folder::new()
        .with_log("log", &format!("servers/{log}.log"))
        .with("rules.toml", format!("[[rule]]\n{rule}"));
    folder
        .run_with(&format!("replay log --rules rules.toml {options}"), format)
        .clean()
}

#[test]
fn the_slow_request_arrives_first_and_holds_its_place() {
    for (log, format) in LOGS {
        let rule = "resource = '/users/{id}'\neach_origin = true\nconcurrency = 1";
        let table = replay(log, rule, "--proxies 1 --decisions -", &format);
        assert_eq!(column(&table, "row")[..3], ["2", "1", "3"], "{log}");
        assert_eq!(
            column(&table, "decision")[..3],
            ["pass", "block", "pass"],
            "{log}"
        );

        let table = replay(log, rule, "--proxies 1 --seconds -", &format);
        let has_row = |part: &str| table.lines().any(|row| row.contains(part));
        assert!(has_row("/users/{id},2001:db8::/64,1,"), "{log}: {table}");
        assert!(has_row(",127.0.0.1,1,0,1,1,"), "{log}: {table}");
        let logged = if log == "traefik" { 1_220.0 } else { 1_200.0 };
        let is_slow = |time: &&str| (logged..logged + 10.0).contains(&time.parse().unwrap());
        assert!(
            column(&table, "rt_ms").iter().any(is_slow),
            "{log}: {table}"
        );
    }
}

#[test]
fn keys_are_what_the_client_sent() {
    let vhost = ("apache-vhost", ["--format", "log"]);
    for (log, format) in LOGS.into_iter().chain([vhost]) {
        for (condition, row) in [
            (
                r#"'header:User-Agent' = 'an "odd" \ agent', host = 'shop.example'"#,
                "1",
            ),
            (
                r#"method = 'POST', path = '/café/"x"', 'query:fail' = 'a b'"#,
                "4",
            ),
        ] {
            let rule = format!("inbound = true\ndeny = true\nwhen = {{ {condition} }}");
            let table = replay(log, &rule, "--decisions -", &format);
            let rows = column(&table, "row")
                .into_iter()
                .zip(column(&table, "decision"));
            let denied: Vec<_> = rows.filter(|it| it.1 == "block").map(|it| it.0).collect();
            assert_eq!(denied, [row], "{log}: {condition}");
        }
    }
}
