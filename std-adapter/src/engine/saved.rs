//! An engine's quotas and open breakers, in a file.

use std::{
    fmt,
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use leapstat::{
    Clock, Instant,
    persist::{Reader, RestoreError, Writer},
};

use super::Engine;
use crate::{
    clock::EngineClock,
    keyed::Hasher,
    plan::{Header, HeaderError},
    rules::ParseError,
};

/// Fifteen times what the default caps can hold.
const MAX_BYTES: usize = 1 << 30;

impl Engine {
    /// Replaces the file at `path` by one with the rules, what their rates and paces have counted,
    /// and the breakers that are open or held. A crash meanwhile leaves the old file whole.
    ///
    /// Calls go on, and those that overlap this may be left out. A reload waits for it.
    ///
    /// ```
    /// use leapstat_std::{Engine, Rate, Rule, SavedState};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = &folder.path().join("quotas.bin");
    /// let start = || {
    ///     let engine = Engine::builder().restore(SavedState::read(path)?).build();
    ///     engine.set_rules([Rule::new("export", Rate::per_day(1_000))])?;
    ///     Ok::<_, Box<dyn std::error::Error>>(engine)
    /// };
    /// let engine = start()?;
    /// engine.call("export").weighing(400).enter()?.finish();
    /// engine.save(path)?;
    ///
    /// assert_eq!(start()?.call("export").quotas()[0].remaining(), 600);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the file cannot be written, or would be over 1 GiB.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let (path, clock) = (path.as_ref(), &self.registry.shared.clock);
        // Held until the file is in place, so that an earlier save cannot replace a later one.
        self.registry.between_reloads(|plan, resources| {
            let mut room = (1 << 20) + 96 * self.key_usage().keys();
            loop {
                let mut bytes = vec![0; room.min(MAX_BYTES)];
                match Writer::for_engine(&mut bytes, clock, |writer| plan.save(resources, writer)) {
                    Ok(length) => return replace(path, &bytes[..length]),
                    Err(_) if room >= MAX_BYTES => return Err(io::ErrorKind::FileTooLarge.into()),
                    Err(error) => room = 2 * error.needed(),
                }
            }
        })
    }
}

/// On Unix, only its owner can read the new file, which holds the hasher's secret.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

/// An intact file from [`Engine::save`], for [`EngineBuilder::restore`](super::EngineBuilder::restore).
pub struct SavedState {
    time: Instant,
    header: Header,
    /// What follows the header.
    state: Vec<u8>,
    form: Reader<'static>,
}

impl SavedState {
    /// Reads and checks a file. It is `None` if there is none, as on the first start.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is damaged, or is not an engine's state in a version that is known.
    pub fn read(path: impl AsRef<Path>) -> Result<Option<Self>, SavedStateError> {
        let path = path.as_ref();
        match File::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.map_err(Cause::from).and_then(Self::from_file),
        }
        .map(Some)
        .map_err(|cause| SavedStateError {
            path: path.into(),
            cause,
        })
    }

    fn from_file(file: File) -> Result<Self, Cause> {
        if file.metadata()?.len() > MAX_BYTES as u64 {
            return Err(Cause::Foreign);
        }
        let mut bytes = Vec::new();
        file.take(MAX_BYTES as u64).read_to_end(&mut bytes)?;
        let mut reader = Reader::for_engine(&bytes).map_err(|error| match error {
            RestoreError::UnknownVersion => Cause::Version,
            RestoreError::Damaged => Cause::Damaged,
            _ if bytes.is_empty() => Cause::Damaged,
            _ => Cause::Foreign,
        })?;
        let header = Header::read(&mut reader).map_err(|error| match error {
            HeaderError::Version => Cause::Version,
            HeaderError::Rule(error) => Cause::Rule(error),
        })?;
        Ok(Self {
            time: reader.saved_at(),
            form: reader.over(&[]),
            header,
            state: reader.rest().into(),
        })
    }

    pub(super) fn restore(
        self,
        clock: EngineClock,
        assemble: impl FnOnce(EngineClock, Hasher) -> Engine,
    ) -> Engine {
        let Header {
            secret,
            rules,
            salts,
        } = self.header;
        let engine = assemble(clock.resumed_from(self.time), Hasher::with_secret(secret));
        let registry = &engine.registry;
        registry.reload(&rules, &salts);
        let (reader, now) = (
            &mut self.form.over(&self.state),
            registry.shared.clock.now(),
        );
        registry.plan.load().restore(reader, now, |name, restore| {
            restore(&registry.force(name).bound);
        });
        engine
    }
}

impl fmt::Debug for SavedState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedState")
            .field("time", &self.time)
            .field("rules", &self.header.rules)
            .finish_non_exhaustive()
    }
}

/// Why a file cannot be restored. Its message names the file.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct SavedStateError {
    path: PathBuf,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("this is not an engine's saved state")]
    Foreign,
    #[error("the saved state is cut short or damaged")]
    Damaged,
    #[error("the state was saved by a later release")]
    Version,
    #[error("a saved rule is not one that this release knows: {0}")]
    Rule(ParseError),
}

impl SavedStateError {
    /// Why the file could not be read, unless the fault is in what it holds.
    pub fn io_error(&self) -> Option<&io::Error> {
        match &self.cause {
            Cause::Io(error) => Some(error),
            _ => None,
        }
    }
}
