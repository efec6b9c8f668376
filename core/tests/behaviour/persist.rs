//! The saved form, and what a restore does with bad bytes. The reference model has the round trip.

use std::cell::Cell;

use leapstat::{
    Breaker, BreakerPolicy, Clock, Duration, LeapArray, ManualClock, Metric, Node, Pace, Pacer,
    Percentiles, Persist, Rate, RateLimit, Ratio, Samples, Slot, Statistics, WarmUp, Window,
    limit::{BreakerState, MonthlyLimit},
    persist::RestoreError,
    tick::{BucketState, SenderLimit, Senders, TickBucket, TickPace},
    time::ResumableClock,
};

use crate::{after, at, ms, retry};

const PACE: Pace = Pace::per_second(1).with_burst(4);
/// The frozen samples were saved with this one.
const NARROW: TickPace = TickPace::ignoring_wraps(PACE, 1_000, 24);
const EXTENDED: TickPace = TickPace::new(PACE, 1_000);

/// Each version of the form, from `Everything::used`. They must be restored for ever.
const VERSION_1: &[u8] = include_bytes!("saved-v1.bin");
const FROZEN: &[u8] = include_bytes!("saved-v2.bin");

fn boot_clock() -> ResumableClock<ManualClock> {
    ResumableClock::new(ManualClock::new())
}

fn saved(state: &impl Persist, now: u64) -> Vec<u8> {
    let (clock, mut bytes) = (ManualClock::new(), vec![0; 1_024]);
    clock.set(at(now));
    let length = state.save(&clock, &mut bytes).unwrap();
    bytes.truncate(length);
    bytes
}

struct Everything {
    limits: (RateLimit, Pacer, WarmUp, MonthlyLimit),
    slot: Slot<Breaker, Node, ManualClock>,
    arrays: ([LeapArray<(), 2>; 1], Samples<2>, Percentiles<1>),
    ticks: (BucketState, Senders<u32, 16>),
    pace: TickPace,
}

impl Everything {
    fn new() -> Self {
        let breaker = Breaker::new(BreakerPolicy::error_count(0).with_min_calls(1));
        Self {
            limits: (
                RateLimit::new(Rate::per_second(300).strict()),
                Pacer::new(Rate::per_minute(1).with_burst(2)),
                WarmUp::new(30, ms(5_000)),
                MonthlyLimit::new(100),
            ),
            slot: Slot::new(breaker, Node::new(), ManualClock::new()),
            arrays: (
                [LeapArray::new(ms(2_000))],
                Samples::new(ms(2_000)),
                Percentiles::new(ms(2_000)),
            ),
            ticks: Default::default(),
            pace: NARROW,
        }
    }

    fn used() -> Self {
        let all = Self::new();
        all.limits.0.try_acquire(200, at(0)).unwrap();
        all.limits.0.try_acquire(90, at(700)).unwrap();
        all.limits.1.reserve(2, at(700)).unwrap();
        all.limits.2.reserve(10, at(700)).unwrap();
        all.limits.3.try_acquire(60, at(700)).unwrap();
        all.slot.enter().unwrap().fail();
        all.arrays.0[0].add((), 5, at(700));
        all.arrays.1.record(-40, at(700));
        all.arrays.2.record(Duration::from_micros(9), at(700));
        all.bucket().try_acquire(4).unwrap();
        all.bucket().try_acquire_counting(1).unwrap_err();
        all.senders().try_acquire(77, 3).unwrap();
        all
    }

    fn bucket(&self) -> TickBucket<'_> {
        TickBucket::new(self.pace, || 0, &self.ticks.0)
    }

    fn senders(&self) -> SenderLimit<'_, u32> {
        SenderLimit::new(self.pace, || 0, &self.ticks.1)
    }

    fn state(&self) -> impl Persist {
        (
            &self.limits,
            &self.slot,
            &self.arrays,
            (self.bucket(), self.senders()),
        )
    }

    fn restore(&self, bytes: &[u8]) -> Result<(), RestoreError> {
        self.state().restore(bytes, &boot_clock(), Duration::ZERO)
    }
}

#[test]
fn the_form_has_not_changed() {
    assert_eq!(saved(&Everything::used().state(), 900), FROZEN);
}

#[test]
fn the_frozen_samples_are_restored() {
    // Version 1 knew only the buckets of its calls, so those count as of each bucket's end or the save.
    for pace in [NARROW, EXTENDED] {
        assert_restored(VERSION_1, pace, [1_500, 1_900]);
        assert_restored(FROZEN, pace, [1_000, 1_700]);
    }
}

/// The rate's first calls leave at the first time, and its others at the second.
fn assert_restored(sample: &[u8], pace: TickPace, [first, second]: [u64; 2]) {
    let (mut all, clock) = (Everything::new(), boot_clock());
    all.pace = pace;
    all.state().restore(sample, &clock, ms(50)).unwrap();
    let now = clock.now();
    assert_eq!(now, at(950));

    assert_eq!(
        [first - 1, first, second - 1, second].map(|time| all.limits.0.available(at(time))),
        [10, 210, 210, 300]
    );
    assert_eq!(retry(all.limits.1.reserve(1, now)), after(59_750));
    assert_eq!(retry(all.limits.2.reserve(1, now)), after(second - 950));
    assert_eq!(all.limits.3.available(now), 40);
    assert_eq!(retry(all.slot.checks().try_acquire(now)), after(9_050));
    assert_eq!(all.slot.observer().minute(now).get(Metric::Exception), 1);
    assert_eq!(all.arrays.0[0].sum((), now), 5);
    assert_eq!(all.arrays.1.summary(now).unwrap().mean(), Some(-40));
    assert_eq!(
        all.arrays.2.percentile(Ratio::ALL, now),
        Some(Duration::from_micros(9))
    );
    assert_eq!(all.bucket().try_acquire_counting(0), Ok(1));
    assert_eq!(
        all.bucket().try_acquire(1).unwrap_err().retry_after(),
        Some(950)
    );
    assert_eq!(
        all.senders().try_acquire(77, 2).unwrap_err().retry_after(),
        Some(950)
    );
}

#[test]
fn bad_bytes_are_an_error_and_change_nothing() {
    let all = Everything::new();
    for filler in [0, 0xFF] {
        assert_eq!(all.restore(&[filler; 64]), Err(RestoreError::Foreign));
    }
    for length in 2..FROZEN.len() {
        assert_eq!(all.restore(&FROZEN[..length]), Err(RestoreError::Damaged));
    }
    for index in 0..FROZEN.len() {
        let mut bytes = FROZEN.to_vec();
        bytes[index] ^= 1 << (index % 8);
        let error = match index {
            0 | 1 => RestoreError::Foreign,
            2 => RestoreError::UnknownVersion,
            _ => RestoreError::Damaged,
        };
        assert_eq!(all.restore(&bytes), Err(error));
    }
    assert_eq!(saved(&all.state(), 0), saved(&Everything::new().state(), 0));
}

#[test]
fn another_window_or_type_is_mismatched_but_another_limit_is_not() {
    let limit = RateLimit::new(Rate::per_second(10));
    limit.try_acquire(7, at(5_000)).unwrap();
    let (bytes, clock) = (saved(&limit, 5_000), boot_clock());

    let errors = [
        RateLimit::new(Rate::per_minute(10)).restore(&bytes, &clock, ms(0)),
        RateLimit::new(Rate::over(10, Window::new(ms(1_000), 2))).restore(&bytes, &clock, ms(0)),
        Node::<2, 0>::new().restore(&bytes, &clock, ms(0)),
    ];
    assert_eq!(errors, [Err(RestoreError::Mismatched); 3]);
    assert_eq!(clock.now(), at(0));

    let raised = RateLimit::<8>::sized(Rate::per_second(20));
    raised.restore(&bytes, &clock, ms(0)).unwrap();
    assert_eq!(raised.available(clock.now()), 13);
}

#[test]
fn made_up_bytes_with_a_true_checksum_leave_every_limit_working() {
    fn crc(bytes: &[u8]) -> u32 {
        let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xEDB8_8320);
        !bytes
            .iter()
            .fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift))
    }
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..300 {
        let (all, mut bytes) = (Everything::new(), FROZEN.to_vec());
        for byte in &mut bytes[23..] {
            *byte = random.choice([0, 0, 1, 0xFF, 0xFF, 0xFF, 0x85]).unwrap();
        }
        let checksum = crc(&bytes[7..]);
        bytes[3..7].copy_from_slice(&checksum.to_le_bytes());
        assert_eq!(all.restore(&bytes), Ok(()));

        let _ = Slot::new(&all.limits, all.slot.observer(), ManualClock::new()).enter();
        let _ = (
            all.slot.enter(),
            all.arrays.1.summary(at(0)),
            all.senders().try_acquire(1, 1),
        );
        all.state().reset();
        assert_eq!(saved(&all.state(), 0), saved(&Everything::new().state(), 0));
    }
}

#[test]
fn too_few_bytes_are_told_how_many_and_keep_no_older_save() {
    let (all, mut bytes) = (Everything::used(), saved(&Everything::new().state(), 0));
    let error = all
        .state()
        .save(&ManualClock::new(), &mut bytes)
        .unwrap_err();
    assert_eq!(error.needed(), FROZEN.len());
    assert_eq!(all.restore(&bytes), Err(RestoreError::Foreign));
}

#[test]
fn a_clock_that_kept_running_is_not_moved_and_repays_a_small_bucket() {
    let all = Everything::new();
    let rtc = ManualClock::new();
    rtc.set(at(3_400));
    let clock = ResumableClock::new(&rtc);
    all.state().restore(FROZEN, &clock, Duration::ZERO).unwrap();
    assert_eq!(clock.now(), at(3_400));
    assert_eq!(
        all.bucket().try_acquire(3).unwrap_err().retry_after(),
        Some(500)
    );
}

#[test]
fn a_full_table_of_senders_is_restored_whole() {
    let (before, after) = (Senders::<u32, 64>::new(), Senders::<u32, 64>::new());
    let limit = |senders| SenderLimit::new(NARROW, || 0, senders);
    let admitted = (0..500).filter(|&sender| limit(&before).try_acquire(sender, 4).is_ok());
    assert_eq!(admitted.count(), 64);
    limit(&after)
        .restore(&saved(&limit(&before), 0), &boot_clock(), ms(0))
        .unwrap();
    assert_eq!(saved(&limit(&after), 0), saved(&limit(&before), 0));
}

#[test]
fn a_probe_that_was_out_is_replaced_and_a_reset_is_observed() {
    let last = Cell::new(None);
    let policy = BreakerPolicy::error_count(0).with_min_calls(1);
    let breaker = Breaker::<_, 4>::with_observer(policy, |_, to| last.set(Some(to)));
    breaker.try_acquire(at(0)).unwrap().fail(at(0));
    let _probe = breaker.try_acquire(at(10_000)).unwrap();

    let next_boot = Breaker::new(policy);
    next_boot
        .restore(&saved(&breaker, 10_000), &boot_clock(), ms(0))
        .unwrap();
    let _probe = next_boot.try_acquire(at(10_000)).unwrap();
    assert!(next_boot.try_acquire(at(10_000)).is_err());

    breaker.reset();
    assert_eq!(last.get(), Some(BreakerState::Closed));
}
