use leapstat::{Clock, Duration, Instant, ManualClock};

use crate::{at, ms};

#[test]
fn arithmetic_saturates() {
    assert_eq!(Instant::from_micros(u64::MAX), Instant::MAX);
    assert_eq!(Instant::from_secs(u64::MAX), Instant::MAX);
    assert_eq!(at(1) + Duration::MAX, Instant::MAX);
    assert_eq!(at(1) - ms(2), Instant::ZERO);
    assert_eq!(at(1) - at(2), Duration::ZERO);
    assert_eq!(Duration::MAX + ms(1), Duration::MAX);
    assert_eq!(ms(u64::MAX), Duration::MAX);
}

#[test]
fn conversions_round_down() {
    let time = Instant::from_micros(2_999_999);
    assert_eq!((time.as_secs(), time.as_millis()), (2, 2_999));

    let duration = Duration::from(std::time::Duration::new(1, 2_999));
    assert_eq!(duration.as_micros(), 1_000_002);
    assert_eq!(
        std::time::Duration::from(duration).as_nanos(),
        1_000_002_000
    );
    assert_eq!(Duration::from(std::time::Duration::MAX), Duration::MAX);
}

#[test]
fn a_duration_displays_in_its_largest_whole_unit() {
    let shown = [0, 1, 1_500, 90_000, 60_000, 7_200_000, 86_400_000].map(|n| ms(n).to_string());
    assert_eq!(shown, ["0s", "1ms", "1500ms", "90s", "1m", "2h", "1d"]);
    assert_eq!(Duration::from_micros(1_250).to_string(), "1250us");
}

#[test]
fn a_manual_clock_moves_only_when_told() {
    let clock = ManualClock::default();
    clock.advance(ms(7));
    assert_eq!([clock.now(), clock.now()], [at(7); 2]);
    clock.set(at(3));
    assert_eq!(clock.now(), at(3));
    clock.advance(Duration::MAX);
    assert_eq!(clock.now(), Instant::MAX);
}
