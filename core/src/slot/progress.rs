//! How far an admitted call has come, in two words.

use crate::{
    limit::Wait,
    time::{Duration, Instant},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Waiting,
    Running,
    Succeeded,
    Failed,
    Abandoned,
    Dismissed,
}

#[derive(Clone, Copy)]
pub(super) struct Progress {
    wait: Duration,
    /// `settled:1 | borrowed:1 | stage:3 | since:52`. Small, since entries are moved often.
    word: u64,
}

impl Progress {
    const STAGE_SHIFT: u32 = 52;
    const STAGE: u64 = 0b111 << Self::STAGE_SHIFT;
    const BORROWED: u64 = 1 << 55;
    const SETTLED: u64 = 1 << 56;

    #[inline]
    pub(super) fn new(wait: Wait, stage: Stage, since: Instant) -> Self {
        let borrowed = u64::from(wait.is_borrowed()) * Self::BORROWED;
        // The mask changes nothing. It lets the compiler see the stage, and drop the code for others.
        let since = since.as_micros() & Instant::MAX.as_micros();
        Self {
            wait: wait.duration(),
            word: borrowed | (stage as u64) << Self::STAGE_SHIFT | since,
        }
    }

    /// The wait that the call was given.
    #[inline]
    pub(super) fn wait(self) -> Wait {
        match self.word & Self::BORROWED {
            0 => Wait::queued(self.wait),
            _ => Wait::borrowed(self.wait),
        }
    }

    /// When it started, if it has.
    #[inline]
    pub(super) fn since(self) -> Instant {
        Instant::from_micros(self.word & Instant::MAX.as_micros())
    }

    #[inline]
    pub(super) fn stage(self) -> Stage {
        match (self.word & Self::STAGE) >> Self::STAGE_SHIFT {
            0 => Stage::Waiting,
            1 => Stage::Running,
            2 => Stage::Succeeded,
            3 => Stage::Failed,
            4 => Stage::Abandoned,
            _ => Stage::Dismissed,
        }
    }

    /// Whether this is its first settlement.
    pub(super) fn settle(&mut self) -> bool {
        let is_first = self.word & Self::SETTLED == 0;
        self.word |= Self::SETTLED;
        is_first
    }

    #[inline]
    pub(super) fn set_stage(&mut self, stage: Stage) {
        self.word = self.word & !Self::STAGE | (stage as u64) << Self::STAGE_SHIFT;
    }
}
