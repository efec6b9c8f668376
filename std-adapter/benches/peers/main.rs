//! Our time per call beside the peers', in one process, through public APIs and on real clocks.
//!
//! `cargo bench -p leapstat-std --bench peers [NAME]` runs the rows whose name contains `NAME`.
//! `.ci/instructions` passes `count N`, to run only the Nth work of `request` under callgrind.

mod harness;
mod requests;
mod rows;

use std::env;

fn main() {
    let mut arguments = env::args().skip(1).filter(|argument| argument != "--bench");
    let filter = arguments.next();
    if filter.as_deref() == Some("count") {
        return requests::count(arguments.next().unwrap().parse().unwrap());
    }
    let is_wanted = |name: &str| filter.as_ref().is_none_or(|filter| name.contains(filter));

    let mut ratios = Vec::new();
    println!("{:<14} {:<48} {:>9}", "row", "work", "ns/call");
    for (name, row) in rows::ALL.iter().filter(|(name, _)| is_wanted(name)) {
        let works = row();
        let medians = harness::medians(&works);
        for (work, nanos) in works.iter().zip(&medians) {
            println!("{name:<14} {:<48} {nanos:>9.1}", work.label);
        }
        let peers = works.iter().zip(&medians).skip(1);
        let baselines = peers.filter_map(|(work, &nanos)| (!work.is_aside).then_some(nanos));
        ratios.push((name, medians[0] / baselines.fold(f64::MAX, f64::min)));
    }
    println!();
    if is_wanted("growth") {
        requests::growth();
    }
    for (name, ratio) in ratios {
        println!("ratio {name} {ratio:.3}");
    }
}
