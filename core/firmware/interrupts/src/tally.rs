//! The tests' own counts, which cannot race and use nothing from the core.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::race::Context;

/// A count with a word for each context, which only that context writes.
pub struct Tally([AtomicU32; 2]);

impl Tally {
    pub const fn new() -> Self {
        Self([const { AtomicU32::new(0) }; 2])
    }

    /// Adds `amount`, and returns the context's new count.
    pub fn add(&self, context: Context, amount: u32) -> u32 {
        let count = self.of(context) + amount;
        self.0[context as usize].store(count, Relaxed);
        count
    }

    pub fn of(&self, context: Context) -> u32 {
        self.0[context as usize].load(Relaxed)
    }

    /// The total, to which both contexts must have added: otherwise nothing was shared.
    #[track_caller]
    pub fn shared_total(&self) -> u32 {
        let (main, interrupt) = (self.of(Context::Main), self.of(Context::Interrupt));
        assert!(
            main > 0 && interrupt > 0,
            "main counted {main} and the interrupt {interrupt}"
        );
        main + interrupt
    }
}
