//! Real threads against one engine.

use std::{
    sync::{
        Barrier,
        atomic::{AtomicUsize, Ordering::Relaxed},
        mpsc,
    },
    thread,
};

use leapstat_std::{Metric, Policy, Rate, Rule};

use crate::Rig;

/// Runs `work` on so many threads at once, and adds up what they return.
fn race(threads: usize, work: impl Fn(usize) -> usize + Sync) -> usize {
    let (start, total) = (Barrier::new(threads), AtomicUsize::new(0));
    thread::scope(|scope| {
        for index in 0..threads {
            let (start, total, work) = (&start, &total, &work);
            scope.spawn(move || {
                start.wait();
                total.fetch_add(work(index), Relaxed);
            });
        }
    });
    total.into_inner()
}

#[test]
fn two_threads_on_a_limit_of_100_admit_exactly_100_in_each_of_1000_trials() {
    let rig = Rig::new([Rule::by_default(Rate::per_second(100)).for_each_origin()]);
    for trial in 0..1_000 {
        // A new resource and origin each time, so that the threads also race to create them.
        assert_eq!(race(2, |_| rig.passes(&trial.to_string(), "a")), 100);
    }
}

#[test]
fn reloading_under_load_neither_exceeds_the_limit_nor_loses_a_count() {
    const LIMIT: u32 = 20_000;
    let rules = |round: u32| {
        let extra = round
            .is_multiple_of(3)
            .then(|| Rule::new("r", Policy::Concurrency(9)));
        let limit = Rule::new("r", Rate::per_second(LIMIT - round % 2));
        extra.into_iter().chain([limit])
    };
    let (rig, running) = (Rig::new(rules(0)), AtomicUsize::new(2));
    let passed = race(3, |thread| {
        if thread == 0 {
            let rounds = (1..).take_while(|_| running.load(Relaxed) > 0);
            rounds.for_each(|round| rig.set_rules(rules(round)).unwrap());
            return 0;
        }
        let passed = (0..150).map(|_| rig.passes("r", "")).sum();
        running.fetch_sub(1, Relaxed);
        passed
    });
    rig.set_rules(rules(0)).unwrap();

    assert_eq!(passed + rig.passes("r", ""), LIMIT as usize);
    let counts = [Metric::Pass, Metric::Block].map(|metric| rig.minute(rig.stats("r"), metric));
    assert_eq!(counts, [20_000, 10_100]);
    assert_eq!(rig.in_flight("r"), 0);
}

#[test]
fn a_resource_created_during_a_reload_gets_the_new_rules() {
    for _ in 0..100 {
        let rig = Rig::new([]);
        let names: Vec<_> = (0..20).map(|index| index.to_string()).collect();
        race(2, |thread| {
            match thread {
                0 => rig
                    .set_rules([Rule::by_default(Rate::per_second(0))])
                    .unwrap(),
                _ => names.iter().for_each(|name| drop(rig.resource(name))),
            }
            0
        });
        assert!(names.iter().all(|name| rig.enter(name).is_err()));
    }
}

#[test]
fn the_gauge_is_right_when_contended_entries_end_on_other_threads() {
    let rig = Rig::built(leapstat_std::Engine::builder().max_origin_nodes(1), []);
    let (sender, entries) = mpsc::channel();
    // Every other call is on a new thread, which is contention enough to bring out the stripes.
    for _ in 0..100 {
        let enter = || {
            sender
                .send(rig.call("r").origin("a").inbound().enter())
                .unwrap();
        };
        enter();
        thread::scope(|scope| drop(scope.spawn(enter)));
    }
    assert_eq!(rig.in_flight("r"), 200);
    entries.try_iter().for_each(drop);
    assert_eq!(rig.in_flight("r"), 0);
    for stats in [
        rig.stats("r"),
        rig.origin_stats("r", "a"),
        Some(rig.inbound_stats()),
    ] {
        assert_eq!(rig.minute(stats, Metric::Success), 200);
    }
}

#[test]
fn an_origin_that_is_over_its_limit_takes_nothing_from_the_others() {
    let rig = Rig::new([
        Rule::new("r", Policy::Concurrency(1)),
        Rule::new("r", Rate::per_second(0)).for_origin("banned"),
    ]);
    let rounds = |origin| (0..300).map(|_| rig.passes("r", origin)).sum();
    assert_eq!(race(2, |thread| rounds(["banned", "good"][thread])), 30_000);
}
