//! The reference models, on the same random scripts in every run.

use std::panic;

use crate::models;

fn holds_for_seeds(seeds: u64, check: fn(&[u8])) {
    for seed in 0..seeds {
        let mut script = [0; 1_000];
        fastrand::Rng::with_seed(seed).fill(&mut script);
        let result = panic::catch_unwind(|| check(&script));
        assert!(result.is_ok(), "the script from seed {seed} fails");
    }
}

#[test]
fn an_array_matches_its_model() {
    holds_for_seeds(150, models::array::check);
}

#[test]
fn a_node_matches_its_model() {
    holds_for_seeds(100, models::node::check);
}

#[test]
fn each_limit_matches_its_model() {
    holds_for_seeds(1_200, models::limit::check);
}

#[test]
fn combined_limits_match_their_model() {
    holds_for_seeds(150, models::combined::check);
}

#[test]
fn samples_match_their_model() {
    holds_for_seeds(100, models::samples::check);
}

#[test]
fn limits_on_ticks_match_their_model() {
    holds_for_seeds(300, models::tick::check);
}

#[test]
fn restored_state_matches_state_that_never_stopped() {
    holds_for_seeds(100, models::persist::check);
}
