//! One limit of any kind against its model.

use std::cell::RefCell;

use leapstat::{
    Breaker, Call, ConcurrencyLimit, Duration, Instant, Limit, Pace, Pacer, Rate, RateLimit,
    WarmUp, Window,
};

use super::{
    driver::{Setting::Alone, drive},
    rules::{
        Adjustable, BreakerModel, ConcurrencyModel, Model, PacerModel, RateModel, WarmUpModel,
    },
    script::Script,
};

/// Runs the script in `bytes`.
pub fn check(bytes: &[u8]) {
    let mut script = Script(bytes);
    let kinds = [
        rate,
        rate,
        super::span::check,
        super::span::check,
        super::span::check,
        breaker,
        breaker,
        pacer,
        warm_up,
        concurrency,
    ];
    script.pick(&kinds)(&mut script);
}

/// Drives a limit whose number changes now and then.
fn drive_limit<L: Limit, M: Adjustable>(
    script: &mut Script<'_>,
    (real, model): (&L, M),
    unit: Duration,
    compare: impl Fn(&M, Instant),
) {
    drive(script, (real, model), Alone, unit, |script, model, now| {
        if script.one_in(32) {
            let limit = script.limit();
            real.set_limit(limit);
            model.set_limit(limit);
        }
        compare(model, now);
    });
}

fn rate(script: &mut Script<'_>) {
    let rate = RateModel::any_rate(script);
    let real = RateLimit::<255>::sized(rate);
    let unit = rate.window().bucket_length();
    drive_limit(script, (&real, RateModel::new(rate)), unit, |model, now| {
        let fits = |weight| model.judge(&Call::at(now).weighing(weight)).is_ok();
        let available = real.available(now);
        assert!(available == 0 || fits(available), "{now:?} in {model:?}");
        assert!(
            !available.checked_add(1).is_some_and(fits),
            "{now:?} in {model:?}"
        );
    });
}

fn concurrency(script: &mut Script<'_>) {
    let limit = script.limit();
    let real = ConcurrencyLimit::new(limit);
    let pair = (&real, ConcurrencyModel::new(limit));
    drive_limit(script, pair, Duration::SECOND, |model, _| {
        assert_eq!(real.in_use(), model.in_use());
    });
}

fn pacer(script: &mut Script<'_>) {
    let pace = PacerModel::any_pace(script);
    let pair = (&Pacer::new(pace), PacerModel::new(pace));
    // Raising a slow pace shortens its last interval, which has tests of its own.
    if pace.period() > Duration::SECOND || pace.burst().is_some() {
        drive(script, pair, Alone, pace.period(), |_, _, _| {});
    } else {
        drive_limit(script, pair, pace.period(), |_, _| {});
    }
}

fn warm_up(script: &mut Script<'_>) {
    let (limit, period) = (
        script.amount(20, 32) as u32,
        script.duration(Duration::from_secs(2)),
    );
    if script.one_in(2) {
        let max_wait = script.duration(Duration::from_millis(500));
        let inner = PacerModel::new(Pace::per_second(limit).with_max_wait(max_wait));
        let model = WarmUpModel::new(inner, limit, period);
        drive_warm_up(script, &WarmUp::paced(limit, period, max_wait), model);
    } else {
        let inner = RateModel::new(
            Rate::over(limit, Window::new(Duration::SECOND, 2)).with_max_wait(Duration::ZERO),
        );
        let model = WarmUpModel::new(inner, limit, period);
        drive_warm_up(script, &WarmUp::in_buckets(limit, period), model);
    }
}

fn drive_warm_up<L: Limit, M: Adjustable>(
    script: &mut Script<'_>,
    real: &WarmUp<L>,
    model: WarmUpModel<M>,
) {
    let unit = Duration::from_millis(250);
    drive_limit(script, (real, model), unit, |model, now| {
        assert_eq!(real.current_limit(now), model.limit_at(now), "{model:?}");
    });
}

fn breaker(script: &mut Script<'_>) {
    let policy = BreakerModel::any_policy(script);
    let changes = RefCell::new(Vec::new());
    let observer = |from, to| changes.borrow_mut().push((from, to));
    let real = Breaker::<_, 4>::with_observer(policy, observer);
    let (pair, unit) = (
        (&real, BreakerModel::new(policy)),
        policy.window().bucket_length(),
    );
    drive(script, pair, Alone, unit, |_, model, _| {
        assert_eq!(real.state(), model.state(), "{model:?}");
        assert_eq!(changes.take(), model.take_changes());
    });
}
