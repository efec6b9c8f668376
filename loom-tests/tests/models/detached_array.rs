//! The array that C uses keeps its events apart, and loses no count to a reset of their cells.

use harness::Model;
use leapstat::{
    Duration, Instant, Window,
    leap::detached::{DetachedArray, EventCell, Hint},
};

#[derive(Default)]
struct Storage([Hint; 2], [EventCell; 4]);

impl Storage {
    fn array(&self) -> DetachedArray<'_> {
        DetachedArray::new(Window::new(Duration::from_secs(2), 2), &self.0, &self.1)
    }
}

#[test]
fn racing_adds_to_a_reused_bucket_all_count_for_their_own_event() {
    const NOW: Instant = Instant::from_secs(3);
    let used = || {
        let storage = Storage::default();
        storage.array().add(1, 100, Instant::from_secs(1));
        storage
    };
    Model::new(used)
        .caller(|storage| storage.array().add(1, 1, NOW))
        .caller(|storage| {
            storage
                .array()
                .add(1, 2, NOW)
                .and(storage.array().add(0, 4, NOW))
        })
        .check(|storage, _| {
            let history = |event| Vec::from_iter(storage.array().history(event, NOW).unwrap());
            assert_eq!([history(0), history(1)], [[4, 0], [3, 0]]);
        });
}
