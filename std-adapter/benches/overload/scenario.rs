//! What the server and its clients do over time.

use fastrand::Rng;

use crate::server::Score;

/// How the work of one call varies around the mean.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Spread {
    /// Within a tenth.
    Even,
    #[default]
    Exponential,
    /// With a long tail: the logarithm's standard deviation is 1.
    LogNormal,
    /// One call in ten takes thirty times as long as the others.
    Mixed,
}

impl Spread {
    /// A factor whose mean is 1.
    pub(crate) fn draw(self, random: &mut Rng) -> f64 {
        let uniform = random.f64();
        match self {
            Self::Even => 0.9 + uniform / 5.,
            Self::Exponential => -(1. - uniform).ln(),
            Self::LogNormal => {
                let angle = std::f64::consts::TAU * random.f64();
                ((-2. * (1. - uniform).ln()).sqrt() * angle.cos() - 0.5).exp()
            }
            Self::Mixed if random.u8(..10) == 0 => (0.5 + uniform) * 30. / 3.9,
            Self::Mixed => (0.5 + uniform) / 3.9,
        }
    }
}

/// Calls arrive at random, queue for a worker, hold it for their work, and then wait out a delay.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Phase {
    pub(crate) seconds: f64,
    /// Calls a second.
    pub(crate) rate: f64,
    pub(crate) workers: u32,
    /// In milliseconds, as is the delay.
    pub(crate) work: f64,
    pub(crate) delay: f64,
    /// If it is not 0, calls come so many at once, at even intervals.
    pub(crate) batch: u32,
    /// The share of calls that have the delay, as those of a slow route do. All have it if this is `None`.
    pub(crate) slow_share: Option<f64>,
}

impl Phase {
    pub(crate) fn micros(&self) -> u64 {
        (self.seconds * 1e6) as u64
    }

    /// In calls a second.
    pub(crate) fn capacity(&self) -> f64 {
        f64::from(self.workers) * 1e3 / self.work
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scenario {
    pub(crate) name: String,
    pub(crate) seed: u64,
    pub(crate) spread: Spread,
    pub(crate) phases: Vec<Phase>,
    /// After how many milliseconds a client gives up.
    pub(crate) timeout: Option<f64>,
    /// How often a client tries again after a refusal or a timeout.
    pub(crate) retries: u32,
    /// By what share work slows when as many calls queue as there are workers. It grows as the square.
    pub(crate) thrashing: f64,
    /// Whether calls share the workers, as threads share processors, and do not queue for one.
    pub(crate) is_time_shared: bool,
    /// How many calls are answered from a cache for each that needs a worker. They are not scored.
    pub(crate) hits: u32,
    /// How many calls never end. They are every hundredth from the start.
    pub(crate) streams: u32,
    /// The share of calls that are prioritized.
    pub(crate) prioritized: f64,
    /// Once in the first of these, the server stands still for the second. Both are in milliseconds.
    pub(crate) pauses: Option<[f64; 2]>,
    /// The share of callers who hang up before an average call would have ended.
    pub(crate) hang_ups: f64,
    /// A call that finds no worker is turned away, in this share of the time that the work takes.
    pub(crate) bounce: Option<f64>,
}

impl Scenario {
    /// How many of the `offered` calls of a phase could be answered in time.
    pub(crate) fn possible(&self, phase: &Phase, offered: u32) -> f64 {
        if self.timeout.is_some_and(|most| phase.delay >= most) {
            return 0.;
        }
        (f64::from(offered) / f64::from(1 + self.hits)).min(phase.seconds * phase.capacity())
    }

    /// The target: 95% served, or 99% of a light load, with a mean slowdown of 2 and a p99 of 4.
    pub(crate) fn is_met_by(&self, score: &Score) -> bool {
        let least = if self.name.ends_with("-light") {
            99.
        } else {
            95.
        };
        score.served >= least && score.mean <= 2. && score.p99 <= 4.
    }
}

/// Each phase is its seconds, rate, workers, work and delay.
pub(crate) fn scenario(name: &str, spread: Spread, phases: &[[u32; 5]]) -> Scenario {
    let phase = |&[seconds, rate, workers, work, delay]: &[u32; 5]| Phase {
        seconds: seconds.into(),
        rate: rate.into(),
        workers,
        work: work.into(),
        delay: delay.into(),
        ..Phase::default()
    };
    Scenario {
        name: name.into(),
        spread,
        phases: phases.iter().map(phase).collect(),
        ..Scenario::default()
    }
}

/// Changes of load, capacity and speed.
#[rustfmt::skip]
pub(crate) fn basic() -> Vec<Scenario> {
    use Spread::{Even, Exponential, Mixed};
    let (lull, burst) = ([20, 50, 200, 10, 0], [5, 8_000, 200, 10, 0]);
    let (trickle, surge) = ([20, 80, 250, 12, 0], [8, 9_000, 250, 12, 0]);
    vec![
        scenario("steady-light", Exponential, &[[120, 1_200, 20, 10, 0]]),
        scenario("bursty-light", Exponential, &[lull, burst, lull, burst, lull]),
        scenario("mixed-light", Mixed, &[[120, 1_000, 50, 20, 0]]),
        scenario("slow-dependency", Exponential, &[[40, 1_000, 20, 5, 5], [40, 1_000, 20, 5, 95], [40, 1_000, 20, 5, 5]]),
        scenario("overload", Exponential, &[[30, 1_000, 20, 10, 0], [270, 4_000, 20, 10, 0]]),
        scenario("cold-overload", Even, &[[180, 3_000, 8, 8, 0]]),
        scenario("mixed-overload", Mixed, &[[30, 1_000, 50, 20, 0], [150, 6_000, 50, 20, 0]]),
        scenario("capacity-halves", Exponential, &[[30, 2_000, 40, 10, 0], [60, 6_000, 40, 10, 0], [60, 6_000, 20, 10, 0]]),
        scenario("capacity-grows", Exponential, &[[30, 500, 10, 10, 0], [60, 6_000, 10, 10, 0], [60, 6_000, 50, 10, 0]]),
        scenario("work-slows", Even, &[[40, 1_500, 20, 10, 0], [80, 1_500, 20, 40, 0], [40, 1_500, 20, 10, 0]]),
        scenario("slow-calls", Exponential, &[[300, 4, 8, 1_000, 0], [900, 20, 8, 1_000, 0]]),
        scenario("large", Exponential, &[[20, 10_000, 1_000, 50, 0], [40, 40_000, 1_000, 50, 0]]),
        scenario("surge-light", Mixed, &[trickle, surge, trickle, surge]),
        scenario("far-light", Even, &[[40, 500, 8, 5, 5], [40, 500, 8, 5, 250], [40, 500, 8, 5, 30]]),
        scenario("cold-light", Exponential, &[[60, 1_000, 400, 200, 0]]),
    ]
}

/// Servers and clients that misbehave.
#[rustfmt::skip]
pub(crate) fn harsh() -> Vec<Scenario> {
    let (calm, flood) = ([30, 1_000, 20, 10, 0], [60, 6_000, 20, 10, 0]);
    let with = |name, phases: &[_]| scenario(name, Spread::Exponential, phases);
    vec![
        with("hang", &[calm, [30, 1_000, 0, 10, 0], calm]),
        Scenario { timeout: Some(1_000.), ..with("hang-with-timeouts", &[calm, [30, 1_000, 0, 10, 0], calm]) },
        Scenario { timeout: Some(200.), ..with("all-time-out", &[calm, [30, 1_000, 20, 10, 500], flood]) },
        Scenario { thrashing: 0.1, ..with("thrashing", &[calm, flood]) },
        Scenario { timeout: Some(100.), retries: 3, ..with("retries", &[calm, flood, calm]) },
        Scenario { streams: 40, ..with("streams", &[calm, flood]) },
        Scenario { prioritized: 0.2, ..with("priority", &[flood]) },
        Scenario { is_time_shared: true, ..with("time-shared", &[calm, flood]) },
        Scenario { hits: 9, ..with("mostly-cached", &[calm, flood]) },
        with("slow-rise", &(0..300).map(|at| [1, 1_900 + at, 20, 10, 0]).collect::<Vec<_>>()),
        with("hidden-queue", &[[60, 6_000, 20, 10, 40], flood]),
        with("half-an-hour", &[calm, [1_800, 4_000, 20, 10, 0]]),
    ]
}

/// Light load, overload, half the workers, three times as many, slower work, and light load again.
#[rustfmt::skip]
pub(crate) fn tour() -> Scenario {
    scenario("tour", Spread::Exponential, &[
        [20, 1_500, 40, 10, 0], [20, 9_000, 40, 10, 0], [20, 9_000, 20, 10, 0],
        [20, 9_000, 60, 10, 0], [20, 9_000, 60, 40, 0], [20, 1_500, 60, 10, 0],
    ])
}

/// A server of 3 to 2,000 workers and calls of 0.3 ms to 2 s, through phases in a random order.
///
/// A phase lasts for 400 to 800 call times, and for 4,000 calls or more, so that chance alone does not
/// decide the score. Long tails come only with 16 workers or more: with fewer, slow calls often
/// hold them all, and no limit meets the target.
pub(crate) fn seeded(seed: u64) -> Scenario {
    let mut random = Rng::with_seed(seed);
    let mut between = |low: f64, high: f64| low * (high / low).powf(random.f64());
    let (workers, work) = (between(3., 2_000.).round(), between(0.3, 2_000.));
    let spreads = [
        Spread::Even,
        Spread::Exponential,
        Spread::LogNormal,
        Spread::Mixed,
    ];
    let spread = spreads[random.usize(..if workers < 16. { 2 } else { 4 })];
    let is_light = random.u8(..5) == 0;
    let usual = Phase {
        workers: workers as u32,
        work,
        ..Phase::default()
    };
    let phase = |_| {
        let mut phase = usual;
        let change = random.u8(..if is_light { 1 } else { 6 });
        let is_overloaded = !is_light && random.u8(..3) > 0;
        let mut between = |low: f64, high: f64| low * (high / low).powf(random.f64());
        match change {
            3 => phase.workers = (workers * between(0.4, 2.5)).clamp(3., 2_000.) as u32,
            4 => phase.work = (work * between(0.25, 4.)).clamp(0.3, 2_000.),
            5 if !is_overloaded => phase.delay = (work * between(0.5, 4.)).min(2_000. - work),
            _ => {}
        }
        let load = if is_overloaded {
            between(1.5, 6.)
        } else {
            between(0.1, 0.6)
        };
        phase.rate = load * phase.capacity();
        let for_calls = 4_000. / phase.rate.min(phase.capacity());
        phase.seconds = between(1., 2.) * for_calls.max(0.4 * (phase.work + phase.delay));
        phase
    };
    Scenario {
        name: format!("seed-{seed}{}", if is_light { "-light" } else { "" }),
        seed,
        spread,
        phases: (0..3).map(phase).collect(),
        ..Scenario::default()
    }
}
