//! Prioritized calls, under limits without a queue.

use std::collections::BTreeMap;

use leapstat_std::{Engine, Instant, Policy, Rule, rules::Adaptive};

use crate::rig::Rig;

/// Offers 3 times what `workers` can do, with a fifth prioritized. Returns the share of those that
/// was admitted, and the share of the capacity that was used.
fn overload(policy: Policy, workers: usize) -> [f64; 2] {
    let Rig { engine, clock } = Rig::new([Rule::new("r", policy)]);
    let mut random = fastrand::Rng::with_seed(1);
    let (mut free_at, mut running) = (vec![0; workers], BTreeMap::new());
    let (mut now, mut admitted, mut prioritized) = (0, 0., [0.; 2]);
    for number in 0..60_000 {
        let mut around = |mean: f64| (-(1. - random.f64()).ln() * mean) as u64;
        now += around(1e6 / 3. / workers as f64);
        while let Some(call) = running.first_entry()
            && let (end, _) = *call.key()
            && end <= now
        {
            clock.set(Instant::from_micros(end));
            drop(call.remove());
        }
        clock.set(Instant::from_micros(now));
        let (work, is_prioritized) = (around(1e6), random.u8(..5) == 0);
        let call = engine.call("r");
        let answer = if is_prioritized {
            call.prioritized()
        } else {
            call
        }
        .enter();
        prioritized[usize::from(answer.is_ok())] += f64::from(is_prioritized);
        if let Ok(entry) = answer {
            let worker = free_at.iter_mut().min().unwrap();
            *worker = now.max(*worker) + work;
            running.insert((*worker, number), entry);
            admitted += 1.;
        }
    }
    [
        prioritized[1] / (prioritized[0] + prioritized[1]),
        admitted / 20_000.,
    ]
}

#[test]
fn an_adaptive_limit_admits_nearly_all() {
    for workers in [8, 50] {
        let [prioritized, used] = overload(Adaptive::new().into(), workers);
        assert!(prioritized > 0.99 && used > 0.95, "{prioritized}, {used}");
    }
}

#[test]
fn a_fixed_limit_keeps_a_few_places_for_them() {
    let [prioritized, used] = overload(Policy::Concurrency(50), 50);
    assert!(prioritized > 0.99 && used > 0.8, "{prioritized}, {used}");
}

#[test]
fn ordinary_calls_get_every_place_back() {
    let engine = Engine::with_rules([Rule::new("r", Policy::Concurrency(4))]).unwrap();
    let mut running: Vec<_> = (0..4).map(|_| engine.enter("r").unwrap()).collect();
    assert!(engine.call("r").prioritized().enter().is_err());
    running.pop();
    assert!(engine.enter("r").is_err());
    assert!(engine.call("r").prioritized().enter().is_ok());
    assert!((0..300).any(|_| engine.enter("r").is_ok()));
}
