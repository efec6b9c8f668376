//! Fresh tables, in each of which both contexts claim the same names in opposite orders.

use leapstat::{Instant, Table, time::Frequency};

use crate::{
    race::{Context, Scenario},
    tally::Tally,
};

pub static SCENARIO: Scenario = Scenario {
    name: "a table gives each name one value",
    frequency: Frequency::hz(32_768),
    end: Instant::from_secs(200),
    step,
    verify: || assert!(TABLES.iter().all(|table| table.iter().count() == 3)),
};

static TABLES: [Table<u8, 3, 3>; 400] = [const { Table::new([0, 1, 2]) }; 400];
static STEPS: Tally = Tally::new();

fn step(context: Context, _: Instant) {
    STEPS.add(context, 1);
    let table = &TABLES[STEPS.of(Context::Main) as usize % TABLES.len()];
    let names = match context {
        Context::Main => ["abc", "ab", "bcd"],
        Context::Interrupt => ["bcd", "ab", "abc"],
    };
    let values = names.map(|name| table.get_or_claim(name).expect("a name took two values"));
    assert_eq!(names.map(|name| table.get(name)), values.map(Some));
    assert_eq!(
        values.iter().fold(0, |seen, &value| seen | 1 << value),
        0b111
    );
}
