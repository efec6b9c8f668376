//! Callers who wait, give up and time out, on Tokio's paused timer.

mod crowds;
mod guards;
mod kinds;
mod lines;
mod mixed;
mod paces;
mod paused;

#[test]
fn every_kind_of_rule_holds_among_cancellations_timeouts_and_reloads() {
    for seed in 0..150 {
        let mut script = [0; 1_000];
        fastrand::Rng::with_seed(seed).fill(&mut script);
        let result = std::panic::catch_unwind(|| mixed::check(&script));
        assert!(result.is_ok(), "the script from seed {seed} fails");
    }
}
