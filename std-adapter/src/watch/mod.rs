//! Keeps an engine's rules in step with a file.

#[cfg(feature = "console")]
mod edit;
mod file;
#[cfg(test)]
mod tests;

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{self, Path},
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

#[cfg(feature = "console")]
pub(crate) use self::edit::{EditError, Editor};
use self::file::WatchedFile;
use crate::{
    Engine,
    rules::{self, ReadError, Rule, RuleError, Warning},
};

const MIN_INTERVAL: Duration = Duration::from_millis(10);

/// Reloads a rule file whenever it changes, until this is dropped.
///
/// It reads the file by its path at each interval, so it follows a rename or a swap of symbolic
/// links, on any file system. A change counts once the file has stood still for a whole interval.
/// So only a writer that stalls for longer, at a place where the text is valid, has half a file loaded.
///
/// ```no_run
/// use leapstat_std::{Engine, RuleWatcher};
/// use std::time::Duration;
///
/// let engine = Engine::new();
/// let _watcher = RuleWatcher::start(&engine, "rules.toml", Duration::from_secs(1), |result| {
///     match result {
///         Ok(reload) => reload.warnings().iter().for_each(|warning| eprintln!("{warning}")),
///         Err(error) => eprintln!("{error}; the old rules stay in force"),
///     }
/// })?;
/// # Ok::<(), leapstat_std::WatchError>(())
/// ```
#[derive(Debug)]
#[must_use = "the file is watched only until this is dropped"]
pub struct RuleWatcher {
    /// The thread stops when the sender is dropped.
    running: Option<(Arc<Sender<Job>>, JoinHandle<()>)>,
}

/// Work for the watcher's thread, where it cannot overlap a look at the file. It gives what to report.
type Job = Box<dyn FnOnce(&Engine, &mut WatchedFile) -> Option<Reload> + Send>;

/// A file's rules have come into force.
#[derive(Clone, Debug)]
pub struct Reload {
    rules: Vec<Rule>,
    warnings: Vec<Warning>,
}

impl Reload {
    /// Those rules.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// What is [seldom meant](rules::warnings) in them, and then the quotas that this load has
    /// [started afresh](rules::reload_warnings).
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

/// Why a [`RuleWatcher`] has not loaded its file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum WatchError {
    /// The file is missing, unreadable or not valid.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// This engine cannot enforce its rules, as when they need a fleet.
    #[error(transparent)]
    Rules(#[from] RuleError),
    /// There is no thread to watch it.
    #[error("cannot start a thread to watch the rules: {0}")]
    Thread(io::Error),
}

impl RuleWatcher {
    /// Loads the TOML file at `path` now, and then looks at it every `interval`, of at least 10 ms.
    ///
    /// `report` hears of this load, and then on the watcher's thread of each change, once. After
    /// an error the old rules stay in force. Dropping the watcher waits for `report` to return.
    ///
    /// # Errors
    ///
    /// If this first load fails, or no thread can be started.
    pub fn start(
        engine: &Engine,
        path: impl AsRef<Path>,
        interval: impl Into<Duration>,
        mut report: impl FnMut(Result<Reload, WatchError>) + Send + 'static,
    ) -> Result<Self, WatchError> {
        // The process may change its directory. Links stay unresolved, as they may be swapped.
        let path = path::absolute(&path).unwrap_or_else(|_| path.as_ref().into());
        let (mut file, rules) = WatchedFile::open(path)?;
        report(Ok(load(engine, rules)?));

        let (engine, interval) = (engine.clone(), interval.into().max(MIN_INTERVAL));
        let (sender, jobs) = mpsc::channel::<Job>();
        let watch = move || {
            loop {
                let news = match jobs.recv_timeout(interval) {
                    Ok(job) => job(&engine, &mut file).map(Ok),
                    Err(RecvTimeoutError::Timeout) => file.look().map(|read| load(&engine, read?)),
                    Err(RecvTimeoutError::Disconnected) => break,
                };
                if let Some(result) = news {
                    // A panic in the user's code must not end the reloading unnoticed.
                    let _ = catch_unwind(AssertUnwindSafe(|| report(result)));
                }
            }
        };
        let thread = thread::Builder::new().name("leapstat-watch".into());
        let thread = thread.spawn(watch).map_err(WatchError::Thread)?;
        Ok(Self {
            running: Some((Arc::new(sender), thread)),
        })
    }
}

fn load(engine: &Engine, rules: Vec<Rule>) -> Result<Reload, WatchError> {
    let old = engine.rules();
    engine.set_rules(rules.clone())?;
    let warnings = [
        rules::warnings(&rules),
        rules::reload_warnings(&old, &rules),
    ]
    .concat();
    Ok(Reload { rules, warnings })
}

impl Drop for RuleWatcher {
    fn drop(&mut self) {
        let Some((stop, thread)) = self.running.take() else {
            return;
        };
        drop(stop);
        // `report` may be what drops it, and a thread cannot wait for itself.
        if thread.thread().id() != thread::current().id() {
            let _ = thread.join();
        }
    }
}
