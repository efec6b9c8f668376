//! Made-up traffic. Its requests go straight to the routes, and use no network.

use std::time::Duration;

use axum::{Router, body::Body, http::Request};
use fastrand::Rng;
use tokio::time::{MissedTickBehavior, interval};
use tower::ServiceExt;

const TICKS_PER_SECOND: u32 = 50;

/// It is on the free plan, and soon has spent its day.
const FLOODER: &str = "t666";

/// Each request of an ordinary tenant, with how many in a hundred are like it.
const HABITS: [(&str, &str, u32); 5] = [
    ("GET", "/users/7", 50),
    ("GET", "/orders/12", 28),
    ("GET", "/pay", 14),
    ("POST", "/orders", 5),
    ("PUT", "/orders/12", 3),
];

/// It never ends.
pub(crate) async fn run(api: Router) {
    let send = |method: &str, path: &str, tenant: &str, from: &str, body: &'static str| {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header("x-tenant", tenant)
            .header("x-forwarded-for", from)
            .body(Body::from(body));
        tokio::spawn(api.clone().oneshot(request.expect("the request is valid")));
    };
    let (mut ticks, mut random) = (
        interval(Duration::from_secs(1) / TICKS_PER_SECOND),
        Rng::new(),
    );
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    for tick in 0_u64.. {
        ticks.tick().await;
        let second = tick / u64::from(TICKS_PER_SECOND);

        for _ in 0..random.u32(1..=4) {
            let number = tenant_number(&mut random);
            let (method, path) = habit(&mut random);
            send(
                method,
                path,
                &format!("t{number}"),
                &format!("192.0.2.{}", number % 250 + 1),
                "",
            );
        }
        // The flood swells for 15 seconds in every 40, and never quite stops.
        let flood = if second % 40 < 15 {
            random.u32(3..=5)
        } else {
            random.u32(0..=1)
        };
        for _ in 0..flood {
            send("GET", "/users/7", FLOODER, "198.51.100.66", "");
        }

        let address = format!("192.0.2.{}", random.u8(1..=250));
        match random.u32(..TICKS_PER_SECOND) {
            0..6 => send("POST", "/login", "", &address, "open sesame"),
            6..8 => send("POST", "/login", "", "198.51.100.23", "a guess"),
            8..12 => send("GET", "/users/7", "", &address, ""),
            12 => send("GET", "/users/7", "", "203.0.113.9", ""),
            _ => {}
        }
    }
}

/// A few tenants on the business plan make a fifth of the requests, and all the others share the rest.
fn tenant_number(random: &mut Rng) -> u32 {
    match random.u32(..5) {
        0 => 2 + 3 * random.u32(..40).min(random.u32(..40)),
        _ => random.u32(1_000..50_000),
    }
}

fn habit(random: &mut Rng) -> (&'static str, &'static str) {
    let mut left = random.u32(..100);
    for (method, path, share) in HABITS {
        match left.checked_sub(share) {
            Some(rest) => left = rest,
            None => return (method, path),
        }
    }
    unreachable!("the shares add up to 100")
}
