//! Deletes the ledgers of long windows once they count no more, as those have no time to live.

use std::time::{Duration, Instant};

use redis::Value;

use super::{
    FleetError,
    contact::Contact,
    exchange::{Order, Request, command, needed_until},
    ledger::Shape,
};
use crate::store::Key;

/// How many of the server's keys one step looks at.
const STEP: usize = 200;

/// A step is due after so many new ledgers. One that finds a quarter to delete is followed by another.
const NEW_PER_STEP: usize = 4 * STEP;

/// And after this time, so that they go also when no new ones come.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) struct Sweeper {
    pattern: String,
    /// Any at first, so that instances that live only a short time do not all look at the same keys.
    cursor: u64,
    new_ledgers: usize,
    next_step: Instant,
}

impl Sweeper {
    pub(super) fn new(key_prefix: &str) -> Self {
        let escaped = key_prefix.chars().flat_map(|letter| ['\\', letter]);
        Self {
            pattern: String::from_iter(escaped) + ":v[12]:*",
            cursor: Key::random().0 >> 1,
            new_ledgers: 0,
            next_step: Instant::now(),
        }
    }

    pub(super) fn note_new_ledger(&mut self) {
        self.new_ledgers += 1;
    }

    pub(super) fn is_due(&self) -> bool {
        self.new_ledgers >= NEW_PER_STEP || Instant::now() >= self.next_step
    }

    /// `clock` is the server's time, or a little less.
    pub(super) fn step(
        &mut self,
        contact: &mut Contact,
        script_hash: &str,
        clock: u64,
    ) -> Result<(), FleetError> {
        self.new_ledgers = self.new_ledgers.saturating_sub(NEW_PER_STEP);
        self.next_step = Instant::now() + LONGEST_PAUSE;
        let (began_midway, mut keys) = (self.cursor != 0, self.scan(contact)?);
        if began_midway && self.cursor == 0 {
            keys.extend(self.scan(contact)?);
        }
        let read = |key: &Vec<u8>| redis::cmd("HGET").arg(key).arg("ledger").clone();
        let ledgers = contact.run(&Vec::from_iter(keys.iter().map(read)))?;
        let is_over = |ledger: &Value| matches!(ledger, Value::BulkString(it) if needed_until(it).is_some_and(|time| time <= clock));
        // The script looks again, as a call may have come since.
        let sweep = |(key, _): (&Vec<u8>, _)| {
            command(
                script_hash,
                &[(key, Request::of(Order::Sweep).packed(&Shape::NONE, false))],
            )
        };
        let sweeps = Vec::from_iter(
            keys.iter()
                .zip(&ledgers)
                .filter(|(_, it)| is_over(it))
                .map(sweep),
        );
        if sweeps.len() > keys.len() / 4 {
            self.next_step = Instant::now() + Duration::from_millis(10);
        }
        contact.run(&sweeps).map(drop)
    }

    fn scan(&mut self, contact: &mut Contact) -> Result<Vec<Vec<u8>>, FleetError> {
        let keys;
        (self.cursor, keys) =
            contact.query(("SCAN", self.cursor, "MATCH", &self.pattern, "COUNT", STEP))?;
        Ok(keys)
    }
}
