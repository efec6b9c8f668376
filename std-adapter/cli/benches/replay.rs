//! Times the whole `leapstat replay` process on generated access logs, and reads its peak memory.
//!
//! Pass numbers of lines to measure other sizes: `cargo bench -p leapstat-cli -- 100000`.

use std::{
    env,
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Result, ensure};
use chrono::DateTime;
use fastrand::Rng;
use indicatif::HumanCount;
use tempfile::TempDir;
use wait4::Wait4;

const SIZES: [u32; 4] = [500_000, 1_000_000, 2_000_000, 5_000_000];
const RUNS: usize = 3;

const LINES_PER_SECOND: u32 = 100;
const PATHS: u32 = 10_000;
const CLIENTS: u32 = 100_000;

const RULES: &str = r#"
[[rule]]
default = true
rate = "8/s"

[[rule]]
inbound = true
each_origin = true
rate = "100 a minute"

[[rule]]
resource = "/items/2"
pace = "4/s"

[[rule]]
resource = "/items/3"
error_ratio = "10%"
"#;

const MODES: [(&str, &[&str]); 2] = [
    ("report", &[]),
    ("both tables", &["--decisions=d.csv", "--seconds=s.csv"]),
];

fn main() -> Result<()> {
    let chosen: Vec<u32> = env::args().filter_map(|it| it.parse().ok()).collect();
    let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
    fs::write(folder.path().join("rules.toml"), RULES)?;

    println!("| Lines | Output | Seconds | Lines a second | Peak memory |\n|--:|---|--:|--:|--:|");
    for &lines in if chosen.is_empty() {
        &SIZES[..]
    } else {
        &chosen
    } {
        generate(&folder.path().join("access.log"), lines)?;
        for (mode, options) in MODES {
            let runs = (0..RUNS).map(|_| measure(folder.path(), options, lines));
            let mut runs = runs.collect::<Result<Vec<_>>>()?;
            runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
            let Run { seconds, bytes } = runs[RUNS / 2];
            let rate = HumanCount((f64::from(lines) / seconds / 1e3) as u64 * 1_000);
            let (lines, mebibytes) = (HumanCount(lines.into()), bytes >> 20);
            println!("| {lines} | {mode} | {seconds:.2} | {rate} | {mebibytes} MiB |");
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Run {
    seconds: f64,
    bytes: u64,
}

fn measure(folder: &Path, options: &[&str], lines: u32) -> Result<Run> {
    let report = folder.join("report.txt");
    let start = Instant::now();
    let usage = Command::new(env!("CARGO_BIN_EXE_leapstat"))
        .current_dir(folder)
        .args(["replay", "access.log", "--rules=rules.toml"])
        .args(options)
        .stdout(File::create(&report)?)
        .stderr(Stdio::null())
        .spawn()?
        .wait4()?;
    let seconds = start.elapsed().as_secs_f64();

    let all_calls = format!("{} calls", HumanCount(lines.into()));
    let is_whole = usage.status.success() && fs::read_to_string(report)?.starts_with(&all_calls);
    ensure!(is_whole, "the replay did not cover every line");
    let bytes = usage.rusage.maxrss;
    Ok(Run { seconds, bytes })
}

/// In the combined format, with one line in 20 logged up to 3 seconds late.
fn generate(path: &Path, lines: u32) -> Result<()> {
    let mut rng = Rng::with_seed(1);
    let mut log = BufWriter::new(File::create(path)?);
    for line in 0..lines {
        let lateness = if rng.u8(..20) == 0 { rng.u32(1..=3) } else { 0 };
        let second = 1_740_000_000 + line / LINES_PER_SECOND - lateness;
        let time = DateTime::from_timestamp_nanos(i64::from(second) * 1_000_000_000);
        let time = time.format("%d/%b/%Y:%T %z");
        let [_, a, b, c] = zipf(&mut rng, CLIENTS).to_be_bytes();
        let item = zipf(&mut rng, PATHS);
        let status = if rng.u8(..50) == 0 { 503 } else { 200 };
        writeln!(
            log,
            "10.{a}.{b}.{c} - - [{time}] \"GET /items/{item}?page={line} HTTP/1.1\" {status} 5120 \
             \"https://example.com/items\" \"Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101\""
        )?;
    }
    // On disk before the timing starts, so that writing it back disturbs no run.
    Ok(log.into_inner()?.sync_all()?)
}

/// A rank below `count`, with a chance of about one over the rank.
fn zipf(rng: &mut Rng, count: u32) -> u32 {
    f64::from(count).powf(rng.f64()) as u32
}
