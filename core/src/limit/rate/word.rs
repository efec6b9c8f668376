//! The packed words of a rate limit's ledger. All zeros is a ledger that has never been used.

use crate::arithmetic::divide;

/// A time in ticks from an anchor.
pub(super) type Ticks = i32;

/// Which tally is the head, and where its ticks count from: `anchor:46 | slope:15 | index:3`.
///
/// A window of buckets has `anchor:46 | serial:10 | index:8` instead. Its ring can be so short as to
/// come round while the anchor stands still, and the serial then tells the cursors apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cursor(pub(super) u64);

impl Cursor {
    const ANCHOR_SHIFT: u32 = 18;
    const SLOPE_SHIFT: u32 = 3;

    const MAX_ANCHOR: u64 = u64::MAX >> Self::ANCHOR_SHIFT;

    /// The cursor after this one. Without a slope, it has the next serial.
    #[inline]
    pub(super) fn next(self, anchor: u64, slope: Slope, index: usize) -> Self {
        const SERIAL: u32 = (1 << Cursor::ANCHOR_SHIFT) - (1 << u8::BITS);
        let middle = match slope {
            Slope::NONE => (self.0 as u32).wrapping_add(1 << u8::BITS) & SERIAL,
            Slope(slope) => u32::from(slope) << Self::SLOPE_SHIFT,
        };
        Self(anchor.min(Self::MAX_ANCHOR) << Self::ANCHOR_SHIFT | u64::from(middle) | index as u64)
    }

    /// In the grid's units.
    #[inline]
    pub(super) fn anchor(self) -> u64 {
        self.0 >> Self::ANCHOR_SHIFT
    }

    #[inline]
    pub(super) fn slope(self) -> Slope {
        Slope::from_bits(self.0 >> Self::SLOPE_SHIFT)
    }

    #[inline]
    pub(super) fn index(self, has_buckets: bool) -> usize {
        let bits = if has_buckets {
            u8::BITS
        } else {
            Self::SLOPE_SHIFT
        };
        self.0 as usize & ((1 << bits) - 1)
    }
}

/// The ticks between calls that come evenly at some limit, to ten significant bits.
///
/// Any slope gives a true bound, as long as a tally is read by the one that it was written by. The
/// limit's own gives the tightest. A lower limit has a greater slope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Slope(pub(super) u16);

impl Slope {
    pub(super) const NONE: Self = Self(0);

    const FRACTION_BITS: u32 = 32;
    const MANTISSA_BITS: u32 = 9;

    #[cfg_attr(target_has_atomic = "64", inline)]
    #[cfg_attr(not(target_has_atomic = "64"), inline(never))]
    pub(super) fn new(window: u16, limit: u32) -> Self {
        let fixed = divide(
            u64::from(window) << Self::FRACTION_BITS,
            limit.max(1).into(),
        );
        let exponent = (fixed >> Self::MANTISSA_BITS).checked_ilog2().unwrap_or(0);
        let mantissa = fixed.wrapping_shr(exponent) as u32;
        Self((exponent << Self::MANTISSA_BITS).wrapping_add(mantissa) as u16)
    }

    #[inline]
    pub(super) fn from_bits(bits: u64) -> Self {
        Self(bits as u16 & (u16::MAX >> 1))
    }

    /// A call takes `multiplier >> shift` ticks.
    #[inline]
    fn parts(self) -> (u64, u32) {
        let exponent = u32::from(self.0 >> Self::MANTISSA_BITS).saturating_sub(1);
        let mantissa = u32::from(self.0).wrapping_sub(exponent << Self::MANTISSA_BITS);
        let shift = (Self::FRACTION_BITS + 1).saturating_sub(exponent);
        (u64::from(mantissa) << 1, shift)
    }

    /// The whole ticks that `weight` takes, or [`Tally::MAX_LEAD`] if that is less.
    #[cfg_attr(target_has_atomic = "64", inline)]
    #[cfg_attr(not(target_has_atomic = "64"), inline(never))]
    fn ticks_for(self, weight: u32) -> Ticks {
        let (multiplier, shift) = self.parts();
        let ticks = multiplier.wrapping_mul(weight.into()).wrapping_shr(shift);
        ticks.min(Tally::MAX_LEAD as u64) as Ticks
    }

    /// The limit that this slope is for in a window of `length`, or a little more.
    pub(super) fn limit_in(self, length: Ticks) -> u32 {
        self.weights_within(length.wrapping_sub(1))
    }

    /// No fewer ticks than `weight` takes at the limit that this slope is for.
    pub(super) fn most_ticks_for(self, weight: u32) -> Ticks {
        let (multiplier, shift) = self.parts();
        let rounded_up = multiplier.wrapping_add(2).wrapping_mul(weight.into());
        rounded_up.wrapping_shr(shift).min(Ticks::MAX as u64) as Ticks
    }

    /// How many weights, from 0 up, take no more than `ticks`.
    fn weights_within(self, ticks: Ticks) -> u32 {
        let (multiplier, shift) = self.parts();
        let below = u64::from(ticks.wrapping_add(1) as u32).wrapping_shl(shift);
        let rounded_up = below.wrapping_add(multiplier).wrapping_sub(1);
        divide(rounded_up, multiplier)
            .try_into()
            .unwrap_or(u32::MAX)
    }
}

/// How far a tally has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// It and all before it are forgotten, and the next may start at any time.
    Void,
    /// It takes calls. Only the head does.
    Open,
    /// It takes no more calls, and the next is anchored at its last.
    Sealed,
    /// It and all before it have left the window, and the next starts no earlier than that.
    Lapsed,
}

/// Some consecutive calls: `last:11 | lead:10 | generation:7 | overdrawn:1 | borrowed:1 | stage:2 |
/// weight:32`.
///
/// - `last`: no call came after this tick.
/// - `lead`: the calls came no later than if they had started this many ticks before `last`, and
///   gone on at the ledger's [`Slope`]. So weight can leave the window before the whole tally does.
/// - `generation`: how often the word has been reused. In a window of buckets, where a tally has
///   one tick and so no lead, it carries into those bits. Only a stalled CAS compares them.
/// - `overdrawn`: it has taken a debt, and `last` is when the window has room for that. It has no
///   lead. Those bits count the [windows](Self::windows) that the debt is known to take.
/// - `borrowed`: only borrowers have seen `last`, so that may be still to come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tally(pub(super) u64);

impl Tally {
    pub(super) const MAX_LAST: Ticks = (1 << 11) - 1;
    const MAX_LEAD: Ticks = (1 << 10) - 1;

    const STAGE_SHIFT: u32 = 32;
    const STAGE: u64 = 0b11 << Self::STAGE_SHIFT;
    const BORROWED: u64 = 1 << 34;
    const OVERDRAWN: u64 = 1 << 35;
    const GENERATION_SHIFT: u32 = 36;
    const LEAD_SHIFT: u32 = 43;
    const LEAD: u64 = (Self::MAX_LEAD as u64) << Self::LEAD_SHIFT;
    const LAST_SHIFT: u32 = 53;
    const LAST: u64 = u64::MAX << Self::LAST_SHIFT;
    const GENERATION: u64 = 0x7F << Self::GENERATION_SHIFT;

    #[inline]
    pub(super) fn weight(self) -> u32 {
        self.0 as u32
    }

    #[inline]
    pub(super) fn last(self) -> Ticks {
        (self.0 >> Self::LAST_SHIFT) as Ticks
    }

    /// The lead, if the ledger has a slope.
    #[inline]
    pub(super) fn lead(self, slope: Slope) -> Ticks {
        match slope {
            Slope::NONE => 0,
            _ if self.is_overdrawn() => 0,
            _ => (self.0 >> Self::LEAD_SHIFT) as Ticks & Self::MAX_LEAD,
        }
    }

    /// For an open head, 1 while it owes. For a lapsed one, the whole windows that its debt took.
    #[inline]
    pub(super) fn windows(self) -> Ticks {
        match self.is_overdrawn() {
            true => (self.0 >> Self::LEAD_SHIFT) as Ticks & Self::MAX_LEAD,
            false => 0,
        }
    }

    /// Whether all its weight above the limit is a debt.
    #[inline]
    pub(super) fn owes(self) -> bool {
        self.windows() > 0
    }

    #[inline]
    pub(super) fn generation(self) -> u8 {
        ((self.0 & Self::GENERATION) >> Self::GENERATION_SHIFT) as u8
    }

    #[inline]
    pub(super) fn stage(self) -> Stage {
        match (self.0 & Self::STAGE) >> Self::STAGE_SHIFT {
            0 => Stage::Void,
            1 => Stage::Open,
            2 => Stage::Sealed,
            _ => Stage::Lapsed,
        }
    }

    #[inline]
    pub(super) fn is_borrowed(self) -> bool {
        self.0 & Self::BORROWED != 0
    }

    #[inline]
    pub(super) fn is_overdrawn(self) -> bool {
        self.0 & Self::OVERDRAWN != 0
    }

    /// Whether it is open or sealed.
    #[inline]
    pub(super) fn is_counted(self) -> bool {
        matches!(self.stage(), Stage::Open | Stage::Sealed)
    }

    /// Whether it is open, and neither borrowed nor overdrawn.
    #[inline]
    pub(super) fn is_plain(self) -> bool {
        let flags = Self::STAGE | Self::BORROWED | Self::OVERDRAWN;
        self.0 & flags == (Stage::Open as u64) << Self::STAGE_SHIFT
    }

    #[inline]
    fn with(self, mask: u64, bits: u64) -> Self {
        Self(self.0 & !mask | bits)
    }

    #[inline]
    pub(super) fn with_weight(self, weight: u32) -> Self {
        self.with(u32::MAX.into(), weight.into())
    }

    #[inline]
    pub(super) fn with_last(self, last: Ticks) -> Self {
        self.with(Self::LAST, (last as u64) << Self::LAST_SHIFT)
    }

    #[inline]
    fn with_lead_bits(self, lead: Ticks) -> Self {
        let bits = (lead.clamp(0, Self::MAX_LEAD) as u64) << Self::LEAD_SHIFT;
        self.with(Self::LEAD, bits)
    }

    /// It has no effect on a tally that can have no lead.
    #[inline]
    pub(super) fn with_lead(self, lead: Ticks, slope: Slope) -> Self {
        match slope == Slope::NONE || self.is_overdrawn() {
            true => self,
            false => self.with_lead_bits(lead),
        }
    }

    /// It has no effect unless the tally is overdrawn.
    pub(super) fn with_windows(self, windows: Ticks) -> Self {
        match self.is_overdrawn() {
            true => self.with_lead_bits(windows),
            false => self,
        }
    }

    #[inline]
    pub(super) fn with_stage(self, stage: Stage) -> Self {
        self.with(Self::STAGE, (stage as u64) << Self::STAGE_SHIFT)
    }

    #[inline]
    pub(super) fn with_borrowed(self, is_borrowed: bool) -> Self {
        self.with(Self::BORROWED, u64::from(is_borrowed) * Self::BORROWED)
    }

    pub(super) fn owing(self) -> Self {
        Self(self.0 | Self::OVERDRAWN).with_windows(1)
    }

    /// As it takes a call of `weight` at `tick`. If the call has weight, its fitting shows that the
    /// debt is repaid, though the debt's own tick may be still to come.
    #[inline]
    pub(super) fn repaid_at(self, tick: Ticks, weight: u32) -> Self {
        match self.is_overdrawn() {
            true if weight == 0 && self.owes() => self,
            true if tick < self.last() => self.with_windows(0),
            true => self.with(Self::OVERDRAWN | Self::LEAD, 0),
            false => self,
        }
    }

    /// With nothing but the bits that can hold its generation.
    pub(super) fn voided(self) -> Self {
        Self(self.0 & (Self::GENERATION | Self::LEAD))
    }

    /// An empty, open tally of the next generation.
    #[inline]
    pub(super) fn reused(self, slope: Slope) -> Self {
        Self(self.0.wrapping_add(1 << Self::GENERATION_SHIFT))
            .voided()
            .with_lead(0, slope)
            .with_stage(Stage::Open)
    }

    /// With `weight` more at `tick`, or at its last if that is later.
    #[inline]
    pub(super) fn plus(self, weight: u32, tick: Ticks, slope: Slope) -> Self {
        let later = tick.wrapping_sub(self.last()).max(0);
        let lead = self.lead(slope).wrapping_add(later);
        self.with_lead(lead.min(slope.ticks_for(self.weight())), slope)
            .with_last(tick.max(self.last()))
            .with_weight(self.weight().saturating_add(weight))
    }

    /// Without `weight` of its calls. They may have been its first, so it loses their lead.
    #[inline]
    pub(super) fn minus(self, weight: u32, slope: Slope) -> Self {
        let lost = slope.ticks_for(weight).wrapping_add((weight > 0).into());
        self.with_lead(self.lead(slope).wrapping_sub(lost), slope)
            .with_weight(self.weight().saturating_sub(weight))
    }

    /// A lower bound on the ticks from the call that took it above `weight` to its last.
    #[inline]
    pub(super) fn lead_after(self, weight: u32, slope: Slope) -> Ticks {
        if self.0 & Self::LEAD == 0 {
            return 0;
        }
        self.lead(slope)
            .wrapping_sub(slope.ticks_for(weight))
            .max(0)
    }

    /// The most weight that can have come in its last `ticks`.
    pub(super) fn weight_within(self, ticks: Ticks, slope: Slope) -> u32 {
        let earlier = match self.lead(slope).wrapping_sub(ticks) {
            _ if ticks <= 0 => u32::MAX,
            spare @ 0.. => slope.weights_within(spare),
            _ => 0,
        };
        self.weight().saturating_sub(earlier)
    }
}
