//! The files that the server keeps from one run to the next.

use std::{
    env,
    error::Error,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    thread,
    time::Duration,
};

use leapstat_std::{Engine, MetricLog};
use tempfile::NamedTempFile;
use tracing::warn;

/// A crash forgets at most what has been counted in this time.
const SAVE_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) struct Folder(PathBuf);

impl Folder {
    /// A new one gets a copy of the rules, so that the console's edits leave the source tree alone.
    pub(crate) fn open(path: Option<PathBuf>) -> io::Result<Self> {
        let folder = Self(match path {
            Some(path) => path,
            None => env::current_exe()?.with_file_name("server-files"),
        });
        fs::create_dir_all(&folder.0)?;
        if !folder.rules().try_exists()? {
            fs::write(folder.rules(), include_str!("rules.toml"))?;
        }
        Ok(folder)
    }

    pub(crate) fn rules(&self) -> PathBuf {
        self.0.join("rules.toml")
    }

    pub(crate) fn counts(&self) -> PathBuf {
        self.0.join("counts.bin")
    }

    /// The console's token, which is made up on the first run.
    pub(crate) fn token(&self) -> Result<String, Box<dyn Error>> {
        let path = self.0.join("token");
        if !path.try_exists()? {
            // Only its owner can read such a file.
            let mut file = NamedTempFile::new_in(&self.0)?;
            let random = || getrandom::u64().map_err(|error| error.to_string());
            writeln!(file, "{:016x}{:016x}", random()?, random()?)?;
            file.persist(&path)?;
        }
        Ok(fs::read_to_string(path)?)
    }

    /// Saves the counts and writes Sentinel's metric log, on a thread of its own since files block.
    pub(crate) fn keep_up_to_date(&self, engine: &Engine) -> io::Result<()> {
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.0.join("metrics.log"))?;
        let (mut log, engine, counts) =
            (MetricLog::new(engine, log), engine.clone(), self.counts());
        thread::spawn(move || {
            loop {
                thread::sleep(SAVE_INTERVAL);
                if let Err(error) = engine.save(&counts) {
                    warn!("cannot save the counts: {error}");
                }
                if let Err(error) = log.write_completed() {
                    warn!("cannot write the metric log: {error}");
                }
            }
        });
        Ok(())
    }
}
