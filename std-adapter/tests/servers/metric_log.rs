//! Sentinel's metric log.

use std::io::{self, Write};

use futures_util::FutureExt;
use jiff::{Timestamp, tz::TimeZone};
use leapstat_std::{Engine, Instant, MetricLog, Rate, Rule};

use crate::Rig;

const START: i64 = 1_700_000_000;

fn rig() -> Rig {
    let rig = Rig::new([Rule::new("/a", Rate::per_second(3))]);
    rig.clock.set(Instant::from_secs(START as u64));
    rig
}

fn line(second: i64, rest: &str) -> String {
    let time = Timestamp::from_second(START + second).unwrap();
    let local = TimeZone::system().to_datetime(time);
    format!(
        "{}000|{} {}|{rest}\n",
        START + second,
        local.date(),
        local.time()
    )
}

fn written(log: &mut MetricLog<Vec<u8>>) -> String {
    log.write_completed().unwrap();
    String::from_utf8(log.writer_mut().split_off(0)).unwrap()
}

#[test]
fn the_columns_and_the_order_of_lines_are_sentinels() {
    let rig = rig();
    let mut log =
        MetricLog::new(&rig, Vec::new()).classify(|name| name.starts_with(['/', '_']).into());
    let enter = || rig.call("/a").inbound().enter();
    let (good, bad) = (enter().unwrap(), enter().unwrap());
    let _running = enter().unwrap();
    (0..4).for_each(|_| assert!(enter().is_err()));
    rig.enter("db").unwrap().finish();
    rig.advance_ms(10);
    good.finish();
    rig.advance_ms(5);
    bad.fail();
    rig.advance_ms(700);
    let borrower = rig.call("/a").weighing(3).prioritized();
    let mut borrower = Box::pin(borrower.enter_with_timer(|_| std::future::pending::<()>()));
    assert!((&mut borrower).now_or_never().is_none());
    rig.advance_ms(1_000);

    let expected = [
        line(0, "/a|3|4|2|1|12|3|0|1"),
        line(0, "db|1|0|1|0|0|0|0|0"),
        line(0, "__total_inbound_traffic__|3|4|2|1|12|0|0|0"),
    ];
    assert_eq!(written(&mut log), expected.concat());
}

#[test]
fn each_second_is_written_once_when_it_is_over() {
    let rig = rig();
    let mut log = MetricLog::new(&rig, Vec::new());
    let one_call = |second| line(second, "b|1|0|1|0|0|0|0|0");
    rig.enter("b").unwrap().finish();
    rig.advance_ms(1_099);
    assert_eq!(written(&mut log), "");
    rig.advance_ms(1);
    assert_eq!(written(&mut log), one_call(0));
    assert_eq!(written(&mut log), "");

    for _ in 0..2 {
        rig.enter("b").unwrap().finish();
        rig.advance_ms(25_000);
    }
    assert_eq!(written(&mut log), one_call(1) + &one_call(26));
}

#[test]
fn a_name_cannot_add_a_column_or_a_line() {
    let rig = rig();
    rig.enter("a|b\r\nc\u{1b}é").unwrap().finish();
    rig.advance_ms(2_000);
    let text = written(&mut MetricLog::new(&rig, Vec::new()));
    assert_eq!(text, line(0, "a_b__c_é|1|0|1|0|0|0|0|0"));
}

struct Disk {
    bytes: Vec<u8>,
    capacity: usize,
}

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.capacity - self.bytes.len() {
            0 => Err(io::ErrorKind::StorageFull.into()),
            room => self.bytes.write(&bytes[..room.min(bytes.len())]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_failed_write_neither_loses_nor_repeats_anything() {
    let rig = rig();
    let mut log = MetricLog::new(
        &rig,
        Disk {
            bytes: Vec::new(),
            capacity: 20,
        },
    );
    for _ in 0..2 {
        rig.enter("b").unwrap().finish();
        rig.advance_ms(2_000);
        log.write_completed().unwrap_err();
    }
    log.writer_mut().capacity = 1_000;
    log.write_completed().unwrap();

    let expected = [0, 2].map(|second| line(second, "b|1|0|1|0|0|0|0|0"));
    assert_eq!(log.writer_mut().bytes, expected.concat().as_bytes());
}

#[test]
fn on_the_system_clock_stamps_are_whole_seconds_of_wall_time() {
    let engine = Engine::new();
    let before = Timestamp::now().as_second();
    engine.enter("b").unwrap().abandon();
    let after = Timestamp::now().as_second();

    std::thread::sleep(std::time::Duration::from_millis(1_200));
    let text = written(&mut MetricLog::new(&engine, Vec::new()));
    let stamp: i64 = text.split('|').next().unwrap().parse().unwrap();
    assert_eq!(stamp % 1_000, 0);
    assert!((before - 1..=after + 1).contains(&(stamp / 1_000)));
}
