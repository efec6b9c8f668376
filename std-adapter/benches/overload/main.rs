//! Scores the adaptive rule, and tower-acc's Vegas and Gradient2, on simulated servers.
//!
//! Given a path, it draws a plot there instead.

mod guards;
mod healthy;
mod plot;
mod scenario;
mod server;

use std::{env, fs, io, ops::Range};

use self::{scenario::Scenario, server::Score};

/// The controller was fitted and debugged on other seeds.
const SEEDS: Range<u64> = 400..600;

fn main() -> io::Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if !arguments.iter().any(|argument| argument == "--bench") {
        return Ok(());
    }
    if let Some(path) = arguments.iter().find(|argument| !argument.starts_with('-')) {
        let scenario = scenario::tour();
        return fs::write(path, plot::draw(&scenario, &guards::run_all(&scenario)));
    }
    println!("Served %, mean and p99 slowdown; * misses the target");
    println!(
        "{:20}{}",
        "",
        guards::NAMES.map(|name| format!("{name:>26}")).concat()
    );
    for scenario in scenario::basic().iter().chain(&scenario::harsh()) {
        print_row(scenario, &guards::run_all(scenario));
    }

    println!("\nSeeded scenarios in which leapstat misses");
    let (mut met, mut worst) = ([0; 3], [[f64::MAX, 0., 0.]; 3]);
    for scenario in SEEDS.map(scenario::seeded) {
        let scores = guards::run_all(&scenario);
        for ((score, met), [served, mean, p99]) in scores.iter().zip(&mut met).zip(&mut worst) {
            *met += usize::from(scenario.is_met_by(score));
            (*served, *mean, *p99) = (
                served.min(score.served),
                score.mean.max(*mean),
                score.p99.max(*p99),
            );
        }
        if !scenario.is_met_by(&scores[0]) {
            print_row(&scenario, &scores);
        }
    }
    let met = met.map(|met| format!("{:>26}", format!("{met} of {}", SEEDS.count())));
    println!("{:20}{}", "meets the target", met.concat());
    println!(
        "{:20}{}",
        "worst of each",
        worst.map(|worst| cell(worst, ' ')).concat()
    );
    print_healthy();
    Ok(())
}

fn print_healthy() {
    let print = |name: &str, cells: [String; 3]| {
        println!(
            "{name:20}{}",
            cells.map(|cell| format!("{cell:>26}")).concat()
        );
    };
    println!("\nBackends that push back: served %, and bounced % of what is sent");
    for scenario in healthy::pushing_back() {
        let cell = |score: Score| format!("{:.1} {:5.1}", score.served, score.bounced);
        print(&scenario.name, guards::run_all(&scenario).map(cell));
    }

    println!("\nHealthy services: admitted %");
    let admitted = |scenario: &Scenario| guards::run_all(scenario).map(|score| score.admitted);
    for scenario in healthy::named() {
        print(
            &scenario.name,
            admitted(&scenario).map(|share| format!("{share:.1}")),
        );
    }
    let all = Vec::from_iter(SEEDS.map(|seed| admitted(&healthy::seeded(seed))));
    let of = |guard: usize| all.iter().map(move |shares| shares[guard]);
    let met = |guard| of(guard).filter(|&share| share >= 99.).count();
    print(
        "99% or more",
        [0, 1, 2].map(|guard| format!("{} of {}", met(guard), all.len())),
    );
    print(
        "worst",
        [0, 1, 2].map(|guard| format!("{:.1}", of(guard).fold(100., f64::min))),
    );
}

fn cell([served, mean, p99]: [f64; 3], mark: char) -> String {
    format!("{served:11.1}{mean:7.2}{p99:7.2}{mark}")
}

fn print_row(scenario: &Scenario, scores: &[Score; 3]) {
    print!("{:20}", scenario.name);
    for score in scores {
        let mark = if scenario.is_met_by(score) { ' ' } else { '*' };
        print!("{}", cell([score.served, score.mean, score.p99], mark));
    }
    if scenario.prioritized > 0. {
        let shares = scores.each_ref().map(|score| score.prioritized);
        print!("  prioritized: {shares:.1?}");
    }
    println!();
}
