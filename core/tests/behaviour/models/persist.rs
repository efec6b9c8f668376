//! State that is saved, restored and reset, against a twin that runs without a break.
//!
//! The twin is held to the plain models by the other checks.

use leapstat::{
    Breaker, BreakerPolicy, Clock, Duration, Instant, ManualClock, Node, Pace, Pacer, Persist,
    Rate, RateLimit, Samples, Slot, Statistics, WarmUp, Window, limit::MonthlyLimit,
    time::ResumableClock,
};

use super::script::Script;

type Limits = (([RateLimit; 2], Pacer), (WarmUp, MonthlyLimit), Breaker);

struct Device {
    hardware: ManualClock,
    state: (Limits, Node<2, 3>, Samples<3>),
}

impl Device {
    fn boot(limit: u32, window: Window) -> Self {
        let policy = BreakerPolicy::error_count(1).with_min_calls(2);
        let halves = Duration::from_micros(window.length().as_micros() & !1);
        let limits = (
            (
                [Rate::over(limit, window).strict(), Rate::new(limit, halves)].map(RateLimit::new),
                Pacer::new(Pace::new(limit, window.length()).with_burst(3)),
            ),
            (
                WarmUp::new(limit, Duration::from_secs(3)),
                MonthlyLimit::new(20 * limit),
            ),
            Breaker::new(policy.with_window(window).with_open_time(window.length())),
        );
        Self {
            hardware: ManualClock::new(),
            state: (limits, Node::new(), Samples::new(window.length())),
        }
    }

    /// Makes one call on everything, and returns all that it answers.
    fn call(&self, weight: u32, fails: bool, now: Instant) -> String {
        let ((([in_buckets, in_any], pacer), (warm_up, monthly), breaker), node, samples) =
            &self.state;
        let clock = ManualClock::new();
        clock.set(now);
        let slot = Slot::new(breaker, node, &clock);
        let entered = slot
            .enter()
            .map(|entry| if fails { entry.fail() } else { entry.finish() });
        samples.record(3 - weight as i32, now);
        let limits = (
            [
                in_buckets.reserve(weight, now),
                in_any.reserve(weight, now),
                pacer.reserve(weight, now),
                warm_up.reserve(weight, now),
            ],
            monthly.try_acquire(weight, now),
        );
        let readings = (node.snapshot(now), node.minute(now), samples.summary(now));
        format!("{:?}", (entered, breaker.state(), limits, readings))
    }
}

/// Runs the script in `bytes`.
pub fn check(bytes: &[u8]) {
    let mut script = Script(bytes);
    let (limit, window) = (script.up_to(12) as u32, script.window(3));
    let boot = || Device::boot(limit, window);
    let (mut twin, mut device, mut now) = (boot(), boot(), Instant::ZERO);

    while script.has_more() {
        let later = script.step_forward(now, window.bucket_length());
        match script.up_to(15) {
            0..4 => {
                let mut saved = [0; 512];
                device.hardware.set(now);
                device.state.save(&device.hardware, &mut saved).unwrap();
                // Sometimes over what was in use, rather than into a fresh start.
                if script.one_in(2) {
                    device = boot();
                }
                device.hardware.set(Instant::ZERO);
                let clock = ResumableClock::new(&device.hardware);
                device.state.restore(&saved, &clock, later - now).unwrap();
                assert_eq!(clock.now(), later);
                now = later;
            }
            4 if script.one_in(4) => {
                device.call(1, true, Instant::MAX);
                device.state.reset();
                twin = boot();
                now = Instant::from_micros(script.up_to(window.length().as_micros()));
            }
            5..8 => now = later,
            _ => {
                let (weight, fails) = (script.up_to(4) as u32, script.one_in(2));
                assert_eq!(
                    device.call(weight, fails, now),
                    twin.call(weight, fails, now)
                );
            }
        }
    }
}
