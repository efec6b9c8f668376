//! Three processes share limits through a real `redis-server`.
//!
//! `cargo bench -p leapstat-std --features fleet,tokio --bench fleet` takes five minutes. Add
//! `-- NAME` for one part: `one-rule`, `cost`, `quotas` or `failover`.

mod one_rule;
mod processes;
#[path = "../../tests/fleet/redis_server.rs"]
mod redis_server;
#[path = "../../tests/fleet/replication.rs"]
mod replication;
mod tenants;
mod traffic;

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [marker, role, urls, start, number] = &arguments[..]
        && marker == "instance"
    {
        let (start, number) = (start.parse().unwrap(), number.parse().unwrap());
        return match role.as_str() {
            "one-rule" => one_rule::instance(urls, start, number),
            _ => tenants::instance(role, urls, start, number),
        };
    }
    let parts: &[(&str, fn())] = &[
        ("one-rule", one_rule::measure),
        ("cost", tenants::cost),
        ("quotas", tenants::quotas),
        ("failover", tenants::failover),
    ];
    let wanted = arguments.iter().find(|it| !it.starts_with('-'));
    for (name, measure) in parts {
        if wanted.is_none_or(|wanted| wanted == name) {
            measure();
        }
    }
}
