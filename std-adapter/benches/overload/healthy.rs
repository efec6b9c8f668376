//! Services that could serve every call, and backends that turn away what they cannot.

use fastrand::Rng;

use crate::scenario::{Phase, Scenario, Spread, scenario};

pub(crate) fn named() -> Vec<Scenario> {
    let mut batches = scenario("batches", Spread::Even, &[[120, 25, 100, 30, 0]]);
    batches.phases[0].batch = 25;
    let mut shift = scenario(
        "slow-route",
        Spread::Even,
        &[[60, 200, 50, 5, 0], [240, 200, 50, 5, 995]],
    );
    shift.phases[1].slow_share = Some(0.2);
    let mut pauses = scenario("pauses", Spread::Exponential, &[[120, 500, 20, 10, 0]]);
    pauses.pauses = Some([5_000., 100.]);
    vec![batches, shift, pauses]
}

/// Each is offered five times its capacity.
pub(crate) fn pushing_back() -> Vec<Scenario> {
    let backend = |(workers, spread, bounce)| {
        let name = format!("bounces-past-{workers}");
        Scenario {
            bounce: Some(bounce),
            ..scenario(&name, spread, &[[120, workers * 100, workers, 50, 0]])
        }
    };
    [
        (2, Spread::Even, 0.02),
        (10, Spread::Even, 0.02),
        (11, Spread::Exponential, 0.2),
        (300, Spread::LogNormal, 0.05),
    ]
    .map(backend)
    .into()
}

/// A server as in [`seeded`](crate::scenario::seeded), from a cold start and never above 60% of its
/// capacity. Its phases have steady calls, batches, an idle gap, a slow route, a slower dependency or slower work. Some
/// servers also pause, and some have callers who hang up.
pub(crate) fn seeded(seed: u64) -> Scenario {
    let mut random = Rng::with_seed(seed);
    let mut choices = random.fork();
    let mut between = |low: f64, high: f64| low * (high / low).powf(random.f64());
    let (workers, work) = (between(3., 2_000.).round(), between(0.3, 2_000.));
    let spreads = [
        Spread::Even,
        Spread::Exponential,
        Spread::LogNormal,
        Spread::Mixed,
    ];
    let spread = spreads[choices.usize(..if workers < 16. { 2 } else { 4 })];
    let pauses = (choices.u8(..4) == 0)
        .then(|| between(20., 300.))
        .map(|length| [length * between(20., 200.), length]);
    let hang_ups = if choices.u8(..4) == 0 {
        between(0.01, 0.3)
    } else {
        0.
    };
    let phase = |_| {
        let mut phase = Phase {
            workers: workers as u32,
            work,
            ..Phase::default()
        };
        phase.rate = between(0.02, 0.6) * phase.capacity();
        let (kind, slower) = (choices.u8(..7), (work * between(2., 200.)).min(2_000.));
        match kind {
            0 => {
                phase.batch = between(2., 2. * workers) as u32;
                phase.rate = f64::from(phase.batch) * 1e3 / (work * between(4., 100.));
            }
            1 => (phase.delay, phase.slow_share) = (slower, Some(between(0.02, 0.8))),
            2 => phase.delay = slower,
            3 => phase.rate = 2e-3 / work * 1e3,
            4 => {
                phase.work = (work * between(1.5, 8.)).min(2_000.);
                phase.rate = between(0.1, 0.6) * phase.capacity();
            }
            _ => {}
        }
        phase.rate = phase.rate.min(2_000. * 1e3 / (phase.work + phase.delay));
        let for_calls = if kind == 3 { 0. } else { 4_000. / phase.rate };
        phase.seconds = between(1., 2.) * for_calls.max(0.4 * (phase.work + phase.delay));
        phase
    };
    let phases = (0..4).map(phase).collect();
    Scenario {
        name: format!("healthy-{seed}"),
        seed,
        spread,
        phases,
        pauses,
        hang_ups,
        ..Scenario::default()
    }
}
