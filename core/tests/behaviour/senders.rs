//! Limits by sender under a flood. The reference model has their decisions.

use std::cell::Cell;

use leapstat::{
    Pace,
    tick::{Sender, SenderLimit, Senders, TickPace},
};

const RATE: u32 = 10;
const BURST: u32 = 5;
const PACE: TickPace = TickPace::new(Pace::per_second(RATE).with_burst(BURST), 1_000);

/// Floods for a minute, while each of `senders` sends a frame every `period` ms for ten seconds.
/// Returns the most slots in use, and the good frames dropped in a million.
fn flood<K: Sender + PartialEq>(name: fn(u32) -> K, senders: u32, period: u32) -> (usize, u32) {
    const MINUTE: u32 = 60_000;
    let mut random = fastrand::Rng::with_seed(13);
    let mut frames = vec![Vec::new(); MINUTE as usize];
    for sender in 0..senders {
        let start = random.u32(0..MINUTE - 10_000);
        for time in (start..start + 10_000).step_by(period as usize) {
            frames[time as usize].push(name(sender));
        }
    }

    let (table, now) = (Senders::<K, 254>::new(), Cell::new(0));
    assert!(size_of_val(&table) <= 2_048);
    let limit = SenderLimit::new(PACE, || u64::from(now.get()), &table);
    let flooder = name(senders);
    let (mut sent, mut dropped, mut flooded, mut in_use) = (0_u64, 0, 0, 0);
    for (time, senders) in (0..).zip(frames) {
        now.set(time);
        for sender in senders {
            sent += 1;
            dropped += u64::from(limit.try_acquire(sender, 1).is_err());
        }
        flooded += u32::from(limit.try_acquire(flooder, 1).is_ok());
        assert!(flooded <= BURST + RATE * time / 1_000);
        if time % 1_000 == 0 {
            in_use = in_use.max(limit.in_use());
        }
    }
    assert!(limit.top_talker() == Some(flooder));
    println!("{dropped} of {sent} dropped; {in_use} slots in use; the flooder got {flooded}");
    (in_use, (dropped * 1_000_000 / sent) as u32)
}

#[test]
fn a_flooder_among_3_000_senders_is_limited_and_named_in_2_kib() {
    let address = |n: u32| [0x02, 0x00, 0x5E, (n >> 16) as u8, (n >> 8) as u8, n as u8];
    for (_, dropped) in [flood(|n| n, 3_000, 1_000), flood(address, 3_000, 1_000)] {
        assert!(dropped < 1_000, "{dropped} in a million");
    }
}

#[test]
fn with_a_third_of_the_slots_in_use_under_a_hundredth_is_dropped() {
    let (in_use, dropped) = flood(|n| n as u16, 4_300, 1_000);
    assert!(
        in_use > 254 / 3 && dropped < 10_000,
        "{dropped} in a million"
    );
}

#[test]
fn the_sender_with_most_refusals_is_named_until_it_is_outvoted() {
    let table = Senders::<u64, 8>::new();
    let limit = SenderLimit::new(PACE, || 0, &table);
    let refuse = |sender| assert!(limit.try_acquire(sender, BURST + 1).is_err());
    assert_eq!(limit.top_talker(), None);

    [0, 1, 0, 2, 0].repeat(1_000).into_iter().for_each(refuse);
    assert_eq!(limit.top_talker(), Some(0));
    [u64::MAX; 254].into_iter().for_each(refuse);
    assert_eq!(limit.top_talker(), Some(0));
    refuse(u64::MAX);
    assert_eq!(limit.top_talker(), Some(u64::MAX));
}

#[test]
fn a_sender_that_finds_no_room_is_not_blamed() {
    let table = Senders::<u8, 1>::new();
    let limit = SenderLimit::new(PACE, || 0, &table);
    assert_eq!(limit.try_acquire(1, 2), Ok(()));
    assert_eq!(
        limit.try_acquire(2, 1).unwrap_err().retry_after(),
        Some(200)
    );
    assert_eq!(limit.top_talker(), None);
}

#[test]
fn a_table_full_of_forged_senders_says_so_and_counts_it() {
    let table = Senders::<u32, 64>::new();
    let limit = SenderLimit::new(PACE, || 0, &table);
    let refusals = (0..10_000).filter_map(|forged| limit.try_acquire(forged, 1).err());
    assert_eq!(refusals.filter(|it| it.is_table_full()).count(), 9_936);

    let honest = limit.try_acquire(u32::MAX, 1).unwrap_err();
    assert_eq!(
        honest.to_string(),
        "the table of senders is full; retry in 100 ticks"
    );
    assert!(!limit.try_acquire(0, BURST).unwrap_err().is_table_full());
    assert_eq!(limit.table_full_count(), 9_937);
}
