//! The processor's time for 10,000 and for 100,000 waiters, in every kind of line. The timer is paused,
//! so that waiting takes none.

#[path = "../tests/waiting/kinds.rs"]
mod kinds;
#[path = "../tests/waiting/paused.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod paused;

use std::time::Instant;

use leapstat_std::Rule;

fn seconds_for(waiters: usize, rules: Vec<Rule>) -> f64 {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let (engine, start) = (paused::engine(rules), Instant::now());
        let spawn = |number| tokio::spawn(kinds::serve(engine.clone(), number, waiters));
        for task in Vec::from_iter((0..waiters).map(spawn)) {
            task.await.unwrap();
        }
        start.elapsed().as_secs_f64()
    })
}

fn main() {
    for (name, rules) in kinds::KINDS {
        let least = |waiters| {
            (0..3)
                .map(|_| seconds_for(waiters, rules()))
                .fold(f64::MAX, f64::min)
        };
        let [few, many] = [10_000, 100_000].map(least);
        println!("{name}: {few:.3} s and {many:.3} s");
        println!("ratio {name} {:.1}", many / few);
    }
}
