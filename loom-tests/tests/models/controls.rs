//! Designs that are known to be wrong. If the harness passes one, its other verdicts mean nothing.

use harness::{
    Model,
    sync::atomic::{
        AtomicU64,
        Ordering::{AcqRel, Acquire, Relaxed, Release},
    },
};

#[derive(Default)]
struct Bucket {
    start: AtomicU64,
    count: AtomicU64,
    lock: AtomicU64,
}

/// Sentinel's reset: the new start is published, and then the count is cleared.
fn publish_then_clear() -> Model<Bucket, ()> {
    let add = |bucket: &Bucket| {
        if bucket.start.compare_exchange(0, 1, AcqRel, Acquire).is_ok() {
            bucket.count.store(0, Release);
        }
        bucket.count.fetch_add(1, AcqRel);
    };
    Model::new(Bucket::default).caller(add).caller(add)
}

fn nothing_is_lost(bucket: &Bucket, _: &[()]) {
    assert_eq!(bucket.count.load(Acquire), 2, "a count was lost");
}

#[test]
#[should_panic = "a count was lost"]
fn threads_catch_publish_then_clear() {
    publish_then_clear().check_threads(nothing_is_lost);
}

#[test]
#[should_panic = "a count was lost"]
fn interrupts_catch_publish_then_clear() {
    publish_then_clear().check_interrupts(nothing_is_lost);
}

/// Sentinel's admission, at a limit of 1: the count is read, and raised later.
fn check_then_add() -> Model<Bucket, ()> {
    let admit = |bucket: &Bucket| {
        if bucket.count.load(Acquire) < 1 {
            bucket.count.fetch_add(1, AcqRel);
        }
    };
    Model::new(Bucket::default).caller(admit).caller(admit)
}

fn the_limit_holds(bucket: &Bucket, _: &[()]) {
    assert_eq!(bucket.count.load(Acquire), 1, "the limit was exceeded");
}

#[test]
#[should_panic = "the limit was exceeded"]
fn threads_catch_check_then_add() {
    check_then_add().check_threads(the_limit_holds);
}

#[test]
#[should_panic = "the limit was exceeded"]
fn interrupts_catch_check_then_add() {
    check_then_add().check_interrupts(the_limit_holds);
}

/// A lock gets the count right, but whoever interrupts its holder waits for ever.
#[test]
#[should_panic = "exceeded maximum number of branches"]
fn interrupts_catch_a_spin_lock() {
    let add = |bucket: &Bucket| {
        while bucket
            .lock
            .compare_exchange(0, 1, Acquire, Relaxed)
            .is_err()
        {}
        bucket.count.store(bucket.count.load(Relaxed) + 1, Relaxed);
        bucket.lock.store(0, Release);
    };
    let model = Model::new(Bucket::default).caller(add).caller(add);
    model.check_interrupts(nothing_is_lost);
}

/// No order of steps shows this fault: it takes a load that sees an old value.
#[test]
#[should_panic = "the start came before its count"]
fn threads_catch_a_missing_release() {
    Model::new(Bucket::default)
        .caller(|bucket| {
            bucket.count.store(1, Relaxed);
            bucket.start.store(1, Relaxed);
        })
        .caller(|bucket| {
            let (start, count) = (bucket.start.load(Acquire), bucket.count.load(Acquire));
            assert!(count >= start, "the start came before its count");
        })
        .check_threads(|_, _| {});
}
