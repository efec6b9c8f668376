//! What a `tracing` subscriber is told.

use std::{
    io::{self, Write},
    sync::Mutex,
    thread::{self, ThreadId},
};

use leapstat_std::{BreakerPolicy, OVERFLOW, Rate, Rule};

use crate::Rig;

/// The subscriber is global, as one for a single thread can miss what other tests reach first.
static LOGGED: Mutex<Vec<(ThreadId, String)>> = Mutex::new(Vec::new());

struct Log;

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line).trim().into();
        LOGGED.lock().unwrap().push((thread::current().id(), text));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn reloads_and_breaker_changes_are_events() {
    let subscriber = tracing_subscriber::fmt().with_writer(|| Log);
    subscriber.without_time().with_ansi(false).init();

    let policy = BreakerPolicy::error_count(0).with_min_calls(1);
    let rig = Rig::new([Rule::new("pay", policy).for_each_origin()]);
    let enter = || rig.call("pay").origin("a\nb").enter().unwrap();
    enter().fail();
    rig.advance_ms(10_000);
    enter().finish();
    let error = rig.set_rules([Rule::new(OVERFLOW, Rate::per_second(1))]);

    let logged = LOGGED.lock().unwrap().clone();
    let own = logged
        .iter()
        .filter(|(thread, _)| *thread == thread::current().id());
    let refused = format!(
        "WARN leapstat: rules refused; the old ones stay in force error={:?}",
        error.unwrap_err().to_string()
    );
    assert_eq!(
        own.map(|(_, line)| line).collect::<Vec<_>>(),
        [
            "INFO leapstat: rules loaded rules=1",
            r#"WARN leapstat: breaker opened resource="pay" origin="a\nb" from=Closed"#,
            r#"INFO leapstat: breaker half-open resource="pay" origin="a\nb" from=Open"#,
            r#"INFO leapstat: breaker closed resource="pay" origin="a\nb" from=HalfOpen"#,
            &refused,
        ]
    );
}
