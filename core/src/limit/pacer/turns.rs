//! Taking turns and handing them back.
//!
//! One word is the end of the queue, and one CAS on it takes a turn or hands the last one back. The
//! [`Gaps`] lie behind a latch that nobody waits for. A caller who misses it queues at the end, or
//! leaves a turn unused: both make the pace slower, and never faster.

use super::{
    Pace, PacerHold, Span, TICK_BITS, Tick,
    gaps::{self, Gaps},
};
use crate::{
    atomic::{Acquire, Relaxed, Release, back_off},
    limit::{
        Call, Notice, Outcome, Reason, Refusal, Retry, Wait, bucket,
        detached::{Detached, Scaled, Word, misfit},
    },
    persist::{Kind, Reader, Shape, State, Writer},
    time::{Duration, Instant},
};

const HEAD_WORDS: usize = 3;
pub(super) const MAX_WORDS: usize = HEAD_WORDS + gaps::WORDS;

/// How often a caller tries the latch.
const LATCH_TRIES: usize = if cfg!(loom) { 1 } else { 8 };

fn ticks(time: Instant) -> Tick {
    time.as_micros() << TICK_BITS
}

/// `slow_limit:32 | epoch:16 | unused:14 | has_gaps:1 | is_latched:1`.
#[derive(Clone, Copy)]
struct Control(u64);

impl Control {
    const LATCHED: u64 = 1;
    const HAS_GAPS: u64 = 2;

    fn new(slow_limit: u32, epoch: u16) -> Self {
        Self(u64::from(slow_limit) << 32 | u64::from(epoch) << 16)
    }

    /// The limit that the last turn was taken at, if that is [slow](Pace::slow_limit); or 0.
    fn slow_limit(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// A new one begins when turns that were given can no longer be told apart from later ones.
    fn epoch(self) -> u16 {
        (self.0 >> 16) as u16
    }

    fn has_gaps(self) -> bool {
        self.0 & Self::HAS_GAPS != 0
    }
}

#[derive(Clone, Copy)]
pub(super) struct Queue<'a> {
    /// The first tick after all turns. Relaxed: it publishes nothing.
    end: &'a Word,
    control: &'a Word,
    /// The sum of all that refunds have taken off the end, which wraps. It grows under the latch, and
    /// after the end has moved: its store releases, and a caller acquires it before it takes a turn.
    refunded: &'a Word,
    /// Empty if no call can wait.
    gaps: &'a [Word],
}

impl<'a> Queue<'a> {
    #[inline]
    pub(super) fn new(words: &'a [Word]) -> Option<Self> {
        let ([end, control, refunded], gaps) = words.split_first_chunk()?;
        Some(Self {
            end,
            control,
            refunded,
            gaps,
        })
    }

    #[inline]
    fn control(self) -> Control {
        Control(self.control.load(Relaxed))
    }

    /// Runs `work` alone, unless another caller keeps the latch. A new control forgets the gaps.
    #[inline(always)]
    fn latched<R>(self, work: impl FnOnce(&mut Control) -> R) -> Option<R> {
        let mut control = self.latch()?;
        let result = work(&mut control);
        self.control.store(control.0, Release);
        Some(result)
    }

    #[inline(never)]
    fn latch(self) -> Option<Control> {
        // Acquire pairs with the store in `latched`, which publishes the gaps.
        let latch = |_| {
            let latched = |word| (word & Control::LATCHED == 0).then_some(word | Control::LATCHED);
            let word = self.control.fetch_update(Acquire, Relaxed, latched);
            word.inspect_err(|_| back_off()).ok()
        };
        (0..LATCH_TRIES).find_map(latch).map(Control)
    }

    /// As [`latched`](Self::latched), with the gaps.
    #[inline(never)]
    fn with_gaps<R>(self, work: impl FnOnce(Control, &Gaps<'_>) -> R) -> Option<R> {
        self.latched(|control| {
            let gaps = Gaps::new(self.gaps);
            if !control.has_gaps() {
                gaps.clear();
            }
            let result = work(*control, &gaps);
            control.0 &= !Control::HAS_GAPS;
            if !gaps.is_empty() {
                control.0 |= Control::HAS_GAPS;
            }
            result
        })
    }

    /// Frees whatever `note` makes of a turn, unless that is no longer where `hold` has it.
    fn hand_back(self, hold: &PacerHold, note: impl FnOnce(&Gaps<'_>) -> Option<Span>) {
        self.with_gaps(|control, gaps| {
            let is_in_place =
                control.epoch() == hold.epoch && self.refunded.load(Relaxed) == hold.refunded;
            let span = is_in_place.then(|| note(gaps))??;
            let span = gaps.join(span);
            let end = self
                .end
                .compare_exchange(span.end, span.start, Relaxed, Relaxed);
            end.err().map(|end| gaps.insert(span, end))
        });
    }

    /// Takes up to `most` off the end of a queue without gaps, for a turn that was taken at `taken`.
    ///
    /// What has been earned again by `now` is not refunded, or a bucket could be spent on top of its
    /// burst. Each refund since may have been of an earlier turn, and so have moved this one up.
    fn refund(self, hold: &PacerHold, most: Tick, taken: Tick, now: Tick) {
        self.latched(|control| {
            let refunded = self.refunded.load(Relaxed);
            let moved_up = hold
                .turn
                .end
                .saturating_sub(refunded.wrapping_sub(hold.refunded));
            let turn_end = moved_up.max(taken.saturating_add(hold.turn.len()));
            let refund = most.min(turn_end.saturating_sub(now));
            if control.epoch() == hold.epoch {
                let earlier = |end: Tick| Some(end.saturating_sub(refund));
                let _ = self.end.fetch_update(Relaxed, Relaxed, earlier);
                self.refunded.store(refunded.wrapping_add(refund), Release);
            }
        });
    }

    fn start(self, hold: &mut PacerHold) {
        if !core::mem::replace(&mut hold.has_started, true) && self.control().has_gaps() {
            self.hand_back(hold, |gaps| gaps.start(hold.turn));
        }
    }
}

/// Saved as its end and its slow limit. The gaps are left out, which only makes the pace slower.
impl State for Queue<'_> {
    fn describe(&self, shape: &mut Shape) {
        shape.add(Kind::Pacer, &[]);
    }

    fn write_state(&self, writer: &mut Writer<'_>) {
        writer.put(self.end.load(Relaxed));
        writer.put(self.control().slow_limit().into());
    }

    fn read_state(&self, reader: &mut Reader<'_>) {
        let (end, slow_limit) = (reader.get(), reader.get_up_to(u32::MAX));
        self.latched(|control| {
            *control = Control::new(slow_limit, control.epoch().wrapping_add(1));
        });
        self.end.store(end, Relaxed);
    }
}

/// What a call asks of the queue.
struct Request {
    now: Tick,
    cost: Tick,
    depth: Tick,
    max_wait: Duration,
}

impl Request {
    /// How long it must wait for a turn that begins at `start`.
    #[inline]
    fn wait_for(&self, start: Tick) -> Result<Duration, Retry> {
        let wait = bucket::wait(start.saturating_sub(self.now), self.cost, self.depth);
        let wait = wait.ok_or(Retry::Never)? >> TICK_BITS;
        match wait.saturating_sub(self.max_wait.as_micros()) {
            0 => Ok(Duration::from_micros(wait)),
            excess => Err(Retry::After(Duration::from_micros(excess))),
        }
    }

    /// The turn that begins at `start`, which has been found to fit.
    #[inline]
    fn turn_at(&self, start: Tick) -> Span {
        Span {
            start,
            end: start.saturating_add(self.cost),
        }
    }

    /// The start of the earliest gap that fits, which it takes if it `takes` and may wait so long.
    fn in_gap(&mut self, gaps: &Gaps<'_>, is_bucket: bool, takes: bool) -> Option<Tick> {
        gaps.expire(self.now);
        // A bucket has earned the part of a gap that has passed, and must not have it twice.
        let Some(turn) = gaps.find(self.cost, self.now, !is_bucket) else {
            if gaps.is_blurred() {
                self.max_wait = Duration::ZERO;
            }
            return None;
        };
        if takes && self.wait_for(turn.start).is_ok() {
            gaps.take(turn);
        }
        Some(turn.start)
    }
}

impl Pace {
    /// The ticks that `weight` takes up; `None` if that is for ever.
    fn cost(&self, weight: u32) -> Option<Tick> {
        // In two parts, as 128-bit division is slow and large on small chips.
        let (limit, weight) = (u64::from(self.limit()), u64::from(weight));
        let period = self.period().as_micros().checked_mul(1 << TICK_BITS)?;
        let whole = period.checked_div(limit)?.checked_mul(weight)?;
        let rest = period.checked_rem(limit)?.wrapping_mul(weight);
        whole.checked_add(rest.div_ceil(limit))
    }

    /// The most debt that a call of this `cost` may leave. Without a burst it must find none.
    fn depth(&self, cost: Tick) -> Option<Tick> {
        // From the cost of one token, so that a full bucket holds them all however they round.
        self.burst().map_or(Some(cost), |burst| {
            Some(self.cost(1)?.saturating_mul(burst.into()))
        })
    }

    /// The limit, if one call or one burst takes over a second. Otherwise 0.
    #[inline]
    fn slow_limit(&self) -> u32 {
        let span = self
            .period()
            .as_micros()
            .saturating_mul(self.burst().unwrap_or(1).into());
        let is_slow = span > u64::from(self.limit()).wrapping_mul(Duration::SECOND.as_micros());
        if is_slow { self.limit() } else { 0 }
    }

    fn refusal(&self, retry: Retry) -> Refusal {
        let is_rate = self.burst().is_some() && self.max_wait() == Duration::ZERO;
        Refusal::new(
            if is_rate {
                Reason::Rate
            } else {
                Reason::Pacing
            },
            retry,
        )
    }

    /// `None` if the call can never pass.
    #[inline(always)]
    fn request(&self, call: &Call) -> Option<Request> {
        let is_too_heavy = self.burst().is_some_and(|burst| call.weight() > burst);
        let cost = self.cost(call.weight()).filter(|_| !is_too_heavy)?;
        Some(Request {
            now: ticks(call.arrival()),
            cost,
            depth: self.depth(cost)?,
            max_wait: self.max_wait().min(call.max_wait()),
        })
    }

    /// Finds the earliest turn for a call that has weight, and takes it if `takes`.
    fn turn(&self, words: &[Word], call: &Call, takes: bool) -> Result<(PacerHold, Wait), Refusal> {
        let queue = Queue::new(words).ok_or(misfit(Reason::Pacing))?;
        let (old, mut limit) = (queue.control().slow_limit(), self.limit());
        if (1..limit).contains(&old) && !self.shorten(queue, call.arrival()) {
            // Whoever has the latch may yet shorten this turn, which must then be a long one.
            limit = old;
        }
        let pace = self.with_limit(limit);
        let Some(request) = &mut pace.request(call) else {
            return Err(self.refusal(Retry::Never));
        };
        // Read before the turn is taken, so that a change in between outdates the hold.
        let (control, refunded) = (queue.control(), queue.refunded.load(Acquire));
        let in_gap =
            || queue.with_gaps(|_, gaps| request.in_gap(gaps, self.burst().is_some(), takes))?;
        let start = control.has_gaps().then(in_gap).flatten();
        let start = start.or_else(|| pace.at_end(queue, request, takes));
        let start = start.ok_or_else(|| self.refusal(Retry::Never))?;
        let wait = request
            .wait_for(start)
            .map_err(|retry| self.refusal(retry))?;
        let hold = PacerHold {
            turn: request.turn_at(start),
            epoch: control.epoch(),
            refunded,
            has_started: false,
        };
        Ok((hold, Wait::queued(wait)))
    }

    /// The start of a turn at the end of the queue, which it takes if it `takes` and may wait so
    /// long. `None` if that turn would outlast time.
    // Apart, so that its frame does not add to the stack of a small chip's divisions.
    #[cfg_attr(not(target_has_atomic = "64"), inline(never))]
    fn at_end(&self, queue: Queue<'_>, request: &Request, takes: bool) -> Option<Tick> {
        let mut end = queue.end.load(Relaxed);
        loop {
            let start = end.max(request.now);
            let new_end = start.checked_add(request.cost)?;
            if takes && request.wait_for(start).is_ok() {
                if let Err(moved) = queue.end.compare_exchange(end, new_end, Relaxed, Relaxed) {
                    end = moved;
                    continue;
                }
                if queue.control().slow_limit() != self.slow_limit() {
                    self.note_limit(queue, end > request.now);
                }
            }
            return Some(start);
        }
    }

    /// Notes the limit that the last turn was taken at, which `has_predecessor` at another.
    #[cold]
    fn note_limit(&self, queue: Queue<'_>, has_predecessor: bool) {
        queue.latched(|control| {
            // If that turn were handed back, the one before it would seem to have this limit.
            let epoch = control.epoch().wrapping_add(has_predecessor.into());
            let gaps = control.0 & Control::HAS_GAPS;
            *control = Control(Control::new(self.slow_limit(), epoch).0 | gaps);
        });
    }

    /// Brings the end of the queue forward, as its last turn was taken at a lower limit. Returns
    /// whether it got the latch.
    #[cold]
    #[inline(never)]
    fn shorten(&self, queue: Queue<'_>, now: Instant) -> bool {
        let done = queue.latched(|control| {
            let old = Some(control.slow_limit()).filter(|old| (1..self.limit()).contains(old))?;
            let saving = self.with_limit(old).cost(1)?.saturating_sub(self.cost(1)?);
            // Nobody waits longer than this, so any debt beyond it is that of calls that have a turn.
            let horizon = ticks(now + self.max_wait());
            let limit = core::num::NonZeroU64::new(self.limit().into())?.get();
            let _ = queue.end.fetch_update(Relaxed, Relaxed, |end| {
                let debt = end
                    .saturating_sub(horizon)
                    .div_ceil(limit)
                    .saturating_mul(old.into());
                Some(end.saturating_sub(saving).min(horizon.saturating_add(debt)))
            });
            *control = Control::new(self.slow_limit(), control.epoch().wrapping_add(1));
            Some(())
        });
        done.is_some()
    }

    /// Charges or refunds the difference between the weight of `call` and `weight`.
    fn settle(&self, queue: Queue<'_>, hold: &mut PacerHold, call: &Call, weight: u32, now: Tick) {
        queue.start(hold);
        if weight > call.weight() {
            let extra = self.cost(weight.wrapping_sub(call.weight())).unwrap_or(0);
            let later = |end: Tick| Some(end.max(now).saturating_add(extra));
            let _ = queue.end.fetch_update(Relaxed, Relaxed, later);
            return;
        }
        let used = self.cost(weight).unwrap_or(Tick::MAX);
        if queue.gaps.is_empty() {
            let unused = hold.turn.len().saturating_sub(used);
            return queue.refund(hold, unused, ticks(call.arrival()), now);
        }
        // The part of the turn that has passed has been earned again.
        let unused = Span {
            start: hold.turn.start.saturating_add(used).max(now),
            ..hold.turn
        };
        queue.hand_back(hold, |gaps| {
            (unused.len() > 0 && !gaps.is_blurred()).then_some(unused)
        });
    }

    /// How long `weight` delays the calls behind it. This is for `leapstat-std`, and outside semver.
    #[doc(hidden)]
    pub fn delay_of(&self, weight: u32) -> Duration {
        self.cost(weight).map_or(Duration::MAX, |cost| {
            Duration::from_micros(cost >> TICK_BITS)
        })
    }
}

impl Detached for Pace {
    type Hold = PacerHold;

    fn words(&self) -> usize {
        if self.max_wait() == Duration::ZERO {
            HEAD_WORDS
        } else {
            MAX_WORDS
        }
    }

    fn peek(&self, words: &[Word], call: &Call) -> Result<(), Refusal> {
        if call.weight() == 0 {
            return Ok(());
        }
        self.turn(words, call, false).map(drop)
    }

    fn acquire(&self, words: &[Word], call: &Call) -> Result<(PacerHold, Wait), Refusal> {
        if call.weight() > 0 {
            return self.turn(words, call, true);
        }
        // It is free, but like any call it shows that its time has come.
        if let Some(queue) = Queue::new(words) {
            let now = ticks(call.arrival());
            let _ = queue
                .end
                .fetch_update(Relaxed, Relaxed, |end| (end < now).then_some(now));
        }
        Ok((PacerHold::default(), Wait::NONE))
    }

    fn notify(&self, words: &[Word], hold: &mut PacerHold, call: &Call, notice: Notice) {
        match (Queue::new(words), notice) {
            (Some(queue), Notice::Started) => queue.start(hold),
            (Some(queue), Notice::Settled(weight, now)) => {
                self.settle(queue, hold, call, weight, ticks(now));
            }
            _ => {}
        }
    }

    fn release(&self, words: &[Word], mut hold: PacerHold, _: &Call, outcome: Outcome) {
        match Queue::new(words).filter(|_| hold.turn.len() > 0) {
            Some(queue) if outcome == Outcome::Cancelled && !hold.has_started => {
                queue.hand_back(&hold, |gaps| gaps.cancel(hold.turn));
            }
            Some(queue) => queue.start(&mut hold),
            None => {}
        }
    }

    fn available(&self, words: &[Word], now: Instant) -> u32 {
        let _ = self.peek(words, &Call::at(now));
        let tokens = || {
            let (cost, end) = (self.cost(1)?, words.first()?.load(Relaxed));
            // A wait is rounded down to the microsecond.
            let debt = end.saturating_sub(ticks(now) | ((1 << TICK_BITS) - 1));
            self.depth(cost)?.saturating_sub(debt).checked_div(cost)
        };
        tokens().map_or(0, |tokens| tokens as u32)
    }

    fn refill(&self, words: &[Word], now: Instant) {
        if let Some(queue) = Queue::new(words) {
            queue.latched(|control| {
                queue.end.store(ticks(now), Relaxed);
                *control = Control::new(0, control.epoch().wrapping_add(1));
            });
        }
    }

    fn save(&self, words: &[Word], writer: &mut Writer<'_>) {
        if let Some(state) = Queue::new(words) {
            state.write_state(writer);
        }
    }

    fn restore(&self, words: &[Word], reader: &mut Reader<'_>) {
        if let Some(state) = Queue::new(words) {
            state.read_state(reader);
        }
    }

    fn idle_from(&self, words: &[Word]) -> Instant {
        let end = words.first().map_or(0, |end| end.load(Relaxed));
        Instant::from_micros(end.div_ceil(1 << TICK_BITS))
    }

    fn history(&self, words: &[Word], now: Instant, visit: &mut dyn FnMut(u32, Instant)) {
        let end = words.first().map_or(0, |end| end.load(Relaxed));
        if let Some(cost @ 1..) = self.cost(1) {
            let owed = end.saturating_sub(ticks(now)).div_ceil(cost);
            let since = end.saturating_sub(owed.saturating_mul(cost));
            let since = Instant::from_micros(since.div_ceil(1 << TICK_BITS));
            visit(owed.try_into().unwrap_or(u32::MAX), since.min(now));
        }
    }

    fn assume(&self, words: &[Word], weight: u32, time: Instant) {
        let most = self.burst().and_then(|burst| self.cost(burst));
        if let (Some(end), Some(cost)) = (words.first(), self.cost(weight)) {
            let owed = end.load(Relaxed).saturating_sub(ticks(time));
            let owed = owed.saturating_add(cost).min(most.unwrap_or(Tick::MAX));
            end.store(ticks(time).saturating_add(owed), Relaxed);
        }
    }
}

/// A burst grows and shrinks with the limit.
impl Scaled for Pace {
    fn whole(&self, _: &[Word]) -> u32 {
        self.burst().unwrap_or(self.limit())
    }

    #[inline]
    fn scaled_to(&self, limit: u32) -> Self {
        match self.burst().filter(|_| limit != self.limit()) {
            None => self.with_limit(limit),
            Some(burst) => {
                let scaled = u64::from(burst).wrapping_mul(limit.into());
                let scaled = scaled
                    .checked_div(self.limit().into())
                    .unwrap_or(burst.into());
                let scaled = scaled.try_into().unwrap_or(u32::MAX);
                self.with_limit(limit).with_burst(scaled.max(burst.min(1)))
            }
        }
    }
}
