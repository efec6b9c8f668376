//! The turns that were handed back from the middle of a queue. This is plain, sequential code.

use super::{Span, Tick};
use crate::{atomic::Relaxed, limit::detached::Word};

/// Enough for thousands of waiters who each give up after a time of their own.
const MAX_GAPS: usize = 7;
const BLUR_WORDS: usize = 4;
pub(super) const WORDS: usize = 2 * MAX_GAPS + BLUR_WORDS;

/// The end of a queue that has too many gaps to list. It is free once no turn in it is awaited.
#[derive(Clone, Copy, Default)]
struct Blur {
    span: Span,
    /// The length of the turns in it that have neither started nor been handed back.
    awaited: Tick,
    /// No turn that has started ends after this.
    used_until: Tick,
}

/// The gaps, in their own words, as a small chip has no stack for a copy.
///
/// Every access is relaxed: the queue's latch orders them.
pub(super) struct Gaps<'a> {
    /// In order, and none touches another. The rest are empty.
    spans: &'a [[Word; 2]],
    blur: Option<&'a [Word; BLUR_WORDS]>,
}

fn load([start, end]: &[Word; 2]) -> Span {
    Span {
        start: start.load(Relaxed),
        end: end.load(Relaxed),
    }
}

fn store([start, end]: &[Word; 2], span: Span) {
    start.store(span.start, Relaxed);
    end.store(span.end, Relaxed);
}

impl<'a> Gaps<'a> {
    /// Without words, it forgets every gap.
    pub(super) fn new(words: &'a [Word]) -> Self {
        let (blur, spans) = words.split_first_chunk().unzip();
        Self {
            spans: spans.unwrap_or_default().as_chunks().0,
            blur,
        }
    }

    fn listed(&self) -> impl Iterator<Item = Span> {
        self.spans
            .iter()
            .map(load)
            .take_while(|span| span.len() > 0)
    }

    fn blur(&self) -> Option<Blur> {
        let [start, end, awaited, used_until] = self.blur?;
        let awaited = awaited.load(Relaxed);
        (awaited > 0).then(|| Blur {
            span: Span {
                start: start.load(Relaxed),
                end: end.load(Relaxed),
            },
            awaited,
            used_until: used_until.load(Relaxed),
        })
    }

    /// One in which nothing is awaited is no blur.
    fn set_blur(&self, blur: &Blur) {
        if let Some([start, end, awaited, used_until]) = self.blur {
            start.store(blur.span.start, Relaxed);
            end.store(blur.span.end, Relaxed);
            awaited.store(blur.awaited, Relaxed);
            used_until.store(blur.used_until, Relaxed);
        }
    }

    pub(super) fn clear(&self) {
        self.expire(Tick::MAX);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.listed().next().is_none() && !self.is_blurred()
    }

    pub(super) fn is_blurred(&self) -> bool {
        self.blur().is_some()
    }

    /// Forgets what has ended by `now`.
    pub(super) fn expire(&self, now: Tick) {
        self.edit(|span| (span.end > now).then_some(span));
        // Without a copy of the blur, as this is where a pacer's stack is deepest.
        let has_ended = |[_, end, awaited, _]: &[Word; BLUR_WORDS]| {
            awaited.load(Relaxed) > 0 && end.load(Relaxed) <= now
        };
        if self.blur.is_some_and(has_ended) {
            self.set_blur(&Blur::default());
        }
    }

    /// The earliest turn of this `cost`. It has begun before `now` only if it `may_be_late`, and
    /// fits no later.
    pub(super) fn find(&self, cost: Tick, now: Tick, may_be_late: bool) -> Option<Span> {
        let fits =
            |gap: &Span| gap.len() >= cost && (may_be_late || gap.end.saturating_sub(now) >= cost);
        let gap = self.listed().find(fits)?;
        let start = gap.start.max(now).min(gap.end.saturating_sub(cost));
        Some(Span {
            start,
            end: start.saturating_add(cost),
        })
    }

    /// Takes what [`find`](Self::find) has returned.
    pub(super) fn take(&self, turn: Span) {
        self.edit(|mut gap| {
            if (gap.start..gap.end).contains(&turn.start) {
                gap.start = turn.end;
            }
            (gap.len() > 0).then_some(gap)
        });
    }

    /// Notes that `turn` has started. Returns the blur, if that has become free.
    pub(super) fn start(&self, turn: Span) -> Option<Span> {
        self.expire(turn.start);
        let mut blur = self.blur().filter(|blur| blur.holds(turn))?;
        blur.used_until = blur.used_until.max(turn.end);
        self.resolve(blur, turn)
    }

    /// Notes that `turn` is cancelled. Returns what has become free by that.
    pub(super) fn cancel(&self, turn: Span) -> Option<Span> {
        match self.blur() {
            Some(blur) if blur.holds(turn) => self.resolve(blur, turn),
            _ => Some(turn),
        }
    }

    fn resolve(&self, mut blur: Blur, turn: Span) -> Option<Span> {
        blur.awaited = blur.awaited.saturating_sub(turn.len());
        self.set_blur(&blur);
        (blur.awaited == 0).then_some(Span {
            start: blur.span.start.max(blur.used_until),
            ..blur.span
        })
    }

    /// Returns `span` together with the gaps that touch it, which it removes.
    pub(super) fn join(&self, mut span: Span) -> Span {
        self.edit(|gap| {
            if gap.end == span.start {
                span.start = gap.start;
            } else if gap.start == span.end {
                span.end = gap.end;
            } else {
                return Some(gap);
            }
            None
        });
        span
    }

    /// Lists what [`join`](Self::join) has returned, in a queue that ends at `end`.
    pub(super) fn insert(&self, mut span: Span, end: Tick) {
        // Each later gap moves up a place, until one moves into an empty place.
        for place in self.spans {
            let gap = load(place);
            if span.len() > 0 && (gap.len() == 0 || gap.start > span.start) {
                store(place, span);
                span = gap;
            }
        }
        if span.len() == 0 {
            return;
        }
        let mut blur = self.blur().unwrap_or(Blur {
            span: Span { start: end, end },
            awaited: 0,
            used_until: 0,
        });
        // A gap behind the blur has raced with its making, and is forgotten.
        if let Some(between) = blur.span.start.checked_sub(span.end) {
            blur.awaited = blur.awaited.saturating_add(between);
            blur.span.start = span.start;
            self.set_blur(&blur);
        }
    }

    fn edit(&self, mut change: impl FnMut(Span) -> Option<Span>) {
        let mut free = self.spans.iter();
        for (span, place) in self.listed().zip(self.spans) {
            store(place, Span::default());
            if let Some(span) = change(span)
                && let Some(place) = free.next()
            {
                store(place, span);
            }
        }
    }
}

impl Blur {
    fn holds(&self, turn: Span) -> bool {
        self.span.start <= turn.start && turn.end <= self.span.end
    }
}
