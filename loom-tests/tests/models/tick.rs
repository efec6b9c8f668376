//! The limits on wrapping ticks admit no more than their tokens, and a sender gets one bucket.

use harness::{
    Model,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};
use leapstat::{
    Duration, Pace,
    tick::{BucketState, SenderLimit, Senders, TickBucket, TickPace},
};

/// One token, which comes back in ten ticks.
const PACE: TickPace = TickPace::new(Pace::new(1, Duration::from_secs(10)), 1);

#[derive(Default)]
struct Chip<const SLOTS: usize> {
    counter: AtomicU32,
    state: BucketState,
    senders: Senders<[u8; 2], SLOTS>,
}

impl<const SLOTS: usize> Chip<SLOTS> {
    fn bucket(&self) -> TickBucket<'_, impl Fn() -> u64> {
        TickBucket::new(PACE, || self.counter.load(Relaxed).into(), &self.state)
    }

    fn senders(&self) -> SenderLimit<'_, [u8; 2], impl Fn() -> u64> {
        SenderLimit::new(PACE, || self.counter.load(Relaxed).into(), &self.senders)
    }

    fn admits(&self, sender: u8) -> u32 {
        self.senders().try_acquire([sender; 2], 1).is_ok().into()
    }

    fn at(&self, tick: u32) -> &Self {
        self.counter.store(tick, Relaxed);
        self
    }
}

/// To a caller with an older time, the newer debt would look too deep to be real, and so stale.
#[test]
fn a_stalled_caller_does_not_mistake_an_empty_bucket_for_a_full_one() {
    Model::new(Chip::<0>::default)
        .caller(|chip| chip.bucket().try_acquire(1).is_ok())
        .caller(|chip| chip.at(5).bucket().try_acquire(1).is_ok())
        .check(|_, admitted| assert_ne!(admitted[0], admitted[1]));
}

#[test]
fn each_suppressed_call_is_reported_once() {
    let report = |chip: &Chip<0>| chip.bucket().try_acquire_counting(1).ok();
    let refused_once = move || {
        let chip = Chip::default();
        assert_eq!([report(&chip), report(&chip)], [Some(0), None]);
        chip
    };
    Model::new(refused_once)
        .caller(report)
        .caller(move |chip| report(chip.at(10)))
        .check(move |chip, reports| {
            let reported = reports.iter().flatten().sum::<u32>() + report(chip.at(20)).unwrap();
            assert_eq!(reported, 2);
        });
}

/// The first slot comes free between the callers' looks at it, so they claim different ones.
#[test]
fn racing_claims_give_a_sender_one_bucket() {
    let first_slot_in_use = || {
        let chip = Chip::<2>::default();
        assert_eq!(chip.admits(1), 1);
        chip.at(9);
        chip
    };
    Model::new(first_slot_in_use)
        .caller(|chip| chip.admits(2))
        .caller(|chip| chip.at(10).admits(2))
        .check(|chip, admitted| {
            assert_eq!(admitted[0] + admitted[1], 1);
            // No claim is left behind to keep the other slot.
            assert_eq!([chip.admits(2), chip.admits(3)], [0, 1]);
        });
}

#[test]
fn a_sender_that_returns_and_one_that_would_evict_it_do_not_both_pass() {
    let idle = || {
        let chip = Chip::<1>::default();
        assert_eq!(chip.admits(1), 1);
        chip.at(10);
        chip
    };
    Model::new(idle)
        .caller(|chip| chip.admits(1))
        .caller(|chip| chip.at(11).admits(2))
        .check(|chip, admitted| {
            assert_eq!(admitted[0] + admitted[1], 1);
            assert_eq!([chip.admits(1), chip.admits(2)], [0, 0]);
        });
}

#[test]
fn the_top_talker_is_never_a_mixture_of_names() {
    let refuse =
        |sender| move |chip: &Chip<0>| assert!(chip.senders().try_acquire([sender; 2], 2).is_err());
    Model::new(Chip::default)
        .caller(refuse(1))
        .caller(refuse(2))
        .check(move |chip, _| {
            assert!(matches!(
                chip.senders().top_talker(),
                None | Some([1, 1] | [2, 2])
            ));
            refuse(2)(chip);
            assert_eq!(chip.senders().top_talker(), Some([2, 2]));
        });
}

/// To a bucket that took its zeros for a time, one of these counts would look like a debt.
#[test]
fn the_first_callers_share_a_full_bucket() {
    for start in [u32::MAX - 5, 0xAAAA_AAAB - 5] {
        Model::new(Chip::<0>::default)
            .caller(move |chip| chip.at(start).bucket().try_acquire(1).is_ok())
            .caller(move |chip| chip.at(start).bucket().try_acquire(1).is_ok())
            .check(|_, admitted| assert_ne!(admitted[0], admitted[1]));
    }
}

#[test]
fn each_refusal_for_a_full_table_is_counted_once() {
    Model::new(Chip::<1>::default)
        .caller(|chip| chip.admits(1))
        .caller(|chip| chip.admits(2) + chip.admits(3))
        .check(|chip, admitted| {
            assert_eq!(admitted[0] + admitted[1], 1);
            assert_eq!(chip.senders().table_full_count(), 2);
        });
}
