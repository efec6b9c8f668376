//! A quota that another instance has spent. This needs `redis-server`.

#[path = "../fleet/redis_server.rs"]
mod redis_server;

use leapstat_std::{
    Duration, Engine, Rate, Rule, console::Console, fleet::Fleet, rules::FleetRate,
};
use serde_json::json;

use self::redis_server::RedisServer;
use crate::{TOKEN, ask};

#[tokio::test]
async fn it_explains_and_resets_what_the_whole_fleet_has_spent() {
    let server = RedisServer::start();
    let [here, there] = [(); 2].map(|()| {
        let fleet = Fleet::new(&*server.url())
            .unwrap()
            .timeout(Duration::from_secs(60));
        let engine = Engine::builder().fleet(fleet).build();
        engine
            .set_rules([Rule::new("r", FleetRate::new(Rate::per_day(2), 1)).per("k")])
            .unwrap();
        engine
    });
    let console = Console::new(&here, TOKEN).unwrap().with_commands();
    let question = json!({ "keys": [["resource", "r"], ["k", "1"]] });
    for (left, expected) in [(1, "passes"), (0, "refused")] {
        there
            .call("r")
            .keys(&[("k", "1")])
            .enter()
            .unwrap()
            .finish();
        let answer = ask(&console, "explain", &question).await;
        assert_eq!(answer["rows"][0]["quota"]["remaining"], left);
        assert_eq!(answer["verdict"]["answer"], expected);
    }
    ask(
        &console,
        "command",
        json!({"command": "reset", "rule": "#1", "keys": [["k", "1"]]}),
    )
    .await;
    assert_eq!(
        ask(&console, "explain", &question).await["verdict"]["answer"],
        "passes"
    );
}
