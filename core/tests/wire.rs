//! Readings through `serde`. The bytes and the JSON here are version 1, which every later release
//! must read. They were worked out by hand, and must not be changed.

use std::fmt::Debug;

use leapstat::{
    Call, Duration, Instant, LeapArray, Node, Observer, Percentiles, Ratio, Reason, Refusal,
    Samples, Statistics,
    leap::Bucket,
    limit::{BreakerState, Exit, Outcome, Retry, Wait},
    percentile::Distribution,
    sample::Summary,
    stats::Snapshot,
};
use serde::{Serialize, de::DeserializeOwned};

leapstat::events! { enum Frame { Sent, Lost } }

const NOW: Instant = Instant::from_secs(1);

#[track_caller]
fn assert_forms<T>(reading: T, bytes: &[u8], json: &str)
where
    T: Serialize + DeserializeOwned + PartialEq + Debug,
{
    assert_eq!(postcard::to_slice(&reading, &mut [0; 64]).unwrap(), bytes);
    assert_eq!(postcard::from_bytes::<T>(bytes).unwrap(), reading);
    assert_eq!(serde_json::to_string(&reading).unwrap(), json);
    assert_eq!(serde_json::from_str::<T>(json).unwrap(), reading);
    for end in 0..bytes.len() {
        assert!(postcard::from_bytes::<T>(&bytes[..end]).is_err());
    }
}

#[track_caller]
fn assert_refused<T: DeserializeOwned + Debug>(json: &str, cause: &str) {
    let message = serde_json::from_str::<T>(json).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

/// Each of its figures differs from the others, so that no two can change places unnoticed.
fn busy_node() -> Node {
    let (node, call) = (Node::new(), |weight| Call::at(NOW).weighing(weight));
    let started = |micros| NOW - Duration::from_micros(micros);
    for weight in [4, 5, 10] {
        node.on_pass(&call(weight), Wait::NONE, NOW);
    }
    node.on_exit(
        &call(4),
        Wait::NONE,
        Outcome::Finished(Exit::success(started(30), NOW)),
    );
    node.on_exit(
        &call(5),
        Wait::NONE,
        Outcome::Finished(Exit::failure(started(70), NOW)),
    );
    node.on_block(&call(6), Refusal::new(Reason::Rate, Retry::Never));
    node.on_wait(&call(7), Wait::borrowed(Duration::from_millis(500)));
    node.on_wait(&call(1), Wait::queued(Duration::SECOND));
    node
}

const COUNTS_JSON: &str = r#"{"version":1,"pass":19,"block":6,"success":9,"exception":5,"occupied_pass":7,"response_us":100,"min_response_us":30}"#;
const COUNTS: &[u8] = &[1, 19, 6, 9, 5, 7, 100, 1, 30];
const MILLION: &[u8] = &[0xC0, 0x84, 0x3D];

#[test]
fn a_nodes_readings() {
    let node = busy_node();
    assert_forms(node.minute(NOW), COUNTS, COUNTS_JSON);
    assert_forms(
        node.second_at(NOW),
        &[&[1], MILLION, COUNTS].concat(),
        &format!(r#"{{"version":1,"start_us":1000000,"counts":{COUNTS_JSON}}}"#),
    );
    assert_forms(
        node.snapshot(NOW),
        &[&[1], MILLION, COUNTS, &[1, 2, 7]].concat(),
        &format!(
            r#"{{"version":1,"length_us":1000000,"counts":{COUNTS_JSON},"in_flight":1,"queued":2,"waiting":7}}"#
        ),
    );
}

#[test]
fn counts_without_a_finished_call_have_no_shortest_time() {
    assert_forms(
        <Node>::new().minute(NOW),
        &[1, 0, 0, 0, 0, 0, 0, 0],
        r#"{"version":1,"pass":0,"block":0,"success":0,"exception":0,"occupied_pass":0,"response_us":0,"min_response_us":null}"#,
    );
}

#[test]
fn a_bucket_names_its_events_if_it_can() {
    let frames = LeapArray::<Frame, 2>::new(Duration::SECOND);
    frames.add(Frame::Sent, 7, NOW);
    frames.add(Frame::Lost, 3, NOW);
    assert_forms(
        frames.current(NOW),
        &[&[1], MILLION, &[2, 7, 3]].concat(),
        r#"{"version":1,"start_us":1000000,"counts":{"Sent":7,"Lost":3}}"#,
    );
    let reordered = r#"{"counts":{"Lost":3,"Sent":7},"start_us":1000000,"version":1}"#;
    assert_eq!(
        serde_json::from_str(reordered).ok(),
        Some(frames.current(NOW))
    );

    let unnamed = LeapArray::<(), 2>::new(Duration::SECOND);
    unnamed.add((), 9, NOW);
    assert_forms(
        unnamed.current(NOW),
        &[&[1], MILLION, &[1, 9]].concat(),
        r#"{"version":1,"start_us":1000000,"counts":[9]}"#,
    );
}

#[test]
fn counts_of_other_events_are_refused() {
    for (counts, cause) in [
        (r#"{"Sent":7}"#, "missing field `Lost`"),
        (r#"{"Sent":7,"Lost":3,"Late":1}"#, "unknown field `Late`"),
        (r#"{"Sent":0,"Lost":3,"Sent":1}"#, "duplicate field `Sent`"),
        ("[7]", "length 1, expected a count for each of 2 events"),
        ("[7,3,1]", "length 3, expected a count for each of 2 events"),
    ] {
        let json = format!(r#"{{"version":1,"start_us":0,"counts":{counts}}}"#);
        assert_refused::<Bucket<Frame>>(&json, cause);
    }
    assert_refused::<Bucket<()>>(
        r#"{"version":1,"start_us":0,"counts":{}}"#,
        "invalid type: map",
    );
    for bytes in [&[1, 0, 1, 7, 3][..], &[1, 0, 3, 7, 3, 1]] {
        assert!(postcard::from_bytes::<Bucket<Frame>>(bytes).is_err());
    }
}

#[test]
fn a_summary() {
    let samples = Samples::<2>::new(Duration::SECOND);
    for value in [-12, -3, 6] {
        samples.record(value, NOW);
    }
    assert_forms(
        samples.summary(NOW).unwrap(),
        &[1, 3, 1, 17, 23, 12],
        r#"{"version":1,"count":3,"sum":-9,"min":-12,"max":6}"#,
    );
}

#[test]
fn a_distribution_has_only_its_used_bins() {
    let times = Percentiles::<1>::new(Duration::SECOND);
    for micros in [20, 20, 101] {
        times.record(Duration::from_micros(micros), NOW);
    }
    assert_forms(
        times.distribution(NOW),
        &[&[1], MILLION, &[2, 20, 2, 102, 1]].concat(),
        r#"{"version":1,"start_us":1000000,"calls_by_us":[[20,2],[102,1]]}"#,
    );
}

#[test]
fn every_bin_of_a_distribution_comes_back() {
    let times = Percentiles::<1>::new(Duration::SECOND);
    let mut micros = 0;
    while micros < 1 << 33 {
        times.record(Duration::from_micros(micros), NOW);
        micros += 1 + micros / 64;
    }
    let (sent, mut buffer) = (times.distribution(NOW), [0; 4_096]);
    let bytes = postcard::to_slice(&sent, &mut buffer).unwrap();
    let received: Distribution = postcard::from_bytes(bytes).unwrap();
    assert_eq!(received, sent);
    assert!(received.percentile(Ratio::ALL) > Some(Duration::from_secs(4_000)));
}

#[test]
fn a_breakers_state() {
    assert_forms(BreakerState::Closed, &[0], r#""Closed""#);
    assert_forms(BreakerState::Open, &[1], r#""Open""#);
    assert_forms(BreakerState::HalfOpen, &[2], r#""HalfOpen""#);
}

#[test]
fn what_no_window_can_have_given_is_refused() {
    let summary = |rest| format!(r#"{{"sum":0,{rest}}}"#);
    for (rest, cause) in [
        (
            r#""version":2,"count":1,"min":0,"max":0"#,
            "a reading of version 1",
        ),
        (
            r#""version":1,"count":0,"min":0,"max":0"#,
            "at least one value",
        ),
        (
            r#""version":1,"count":1,"min":1,"max":0"#,
            "above its maximum",
        ),
    ] {
        assert_refused::<Summary>(&summary(rest), cause);
    }
    assert!(postcard::from_bytes::<Summary>(&[2, 3, 1, 17, 23, 12]).is_err());

    let json = serde_json::to_string(&busy_node().snapshot(NOW)).unwrap();
    assert_refused::<Snapshot>(&json.replace("1000000", &u64::MAX.to_string()), "142 years");
}
