use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use leapstat::Instant;

use super::{Expire, MAX_NAME_BYTES, Table};

type Interruption = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct State {
    busy: AtomicBool,
    /// Runs once, right after a look at `busy`.
    interruption: Mutex<Option<Interruption>>,
}

impl Expire for State {
    fn is_idle(&self, _: Instant) -> bool {
        let is_idle = !self.busy.load(SeqCst);
        if let Some(interrupt) = self.interruption.lock().unwrap().take() {
            interrupt();
        }
        is_idle
    }
}

fn insert(table: &Table<State>, name: &str, secs: u64) -> Option<std::sync::Arc<State>> {
    table.get_or_insert(name.into(), Instant::from_secs(secs), State::default)
}

#[test]
fn a_full_table_makes_room_by_evicting_what_is_idle() {
    let table = Table::new(1);
    assert!(insert(&table, "old", 0).is_some());
    assert!(insert(&table, "new", 0).is_none());
    assert!(insert(&table, "new", 1).is_some());
    assert!(table.get("old".into()).is_none());
}

#[test]
fn what_is_busy_or_held_stays() {
    let table = Table::new(2);
    insert(&table, "busy", 0).unwrap().busy.store(true, SeqCst);
    let _held = insert(&table, "held", 0);
    assert!(insert(&table, "new", 100).is_none());
}

#[test]
fn a_call_that_slips_in_during_an_eviction_keeps_its_count() {
    let table = Table::new(1);
    let state = insert(&table, "name", 0).unwrap();
    let late = std::sync::Arc::downgrade(&state);
    let call = move || late.upgrade().unwrap().busy.store(true, SeqCst);
    *state.interruption.lock().unwrap() = Some(Box::new(call));
    drop(state);

    table.sweep(Instant::from_secs(1));
    assert!(table.get("name".into()).unwrap().busy.load(SeqCst));
}

#[test]
fn an_overlong_name_gets_no_entry() {
    let table = Table::new(2);
    assert!(insert(&table, &"x".repeat(MAX_NAME_BYTES), 0).is_some());
    assert!(insert(&table, &"x".repeat(MAX_NAME_BYTES + 1), 0).is_none());
}
