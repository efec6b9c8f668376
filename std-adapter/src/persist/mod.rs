//! An engine's quotas and open breakers, in a file.

mod first_version;
mod form;
mod layout;

use std::{
    fmt,
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use self::{
    form::{FormError, Input},
    layout::Header,
};
use crate::{Engine, EngineBuilder, clock::EngineClock, rules::ParseError, store::Hasher};

/// Fifteen times what the default caps can hold.
const MAX_BYTES: usize = 1 << 30;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

impl Engine {
    /// Replaces the file at `path` by one with the rules, what their rates and paces have counted,
    /// and the breakers that are open or held. A crash meanwhile leaves the old file whole. If `path`
    /// is a symbolic link, its target is replaced.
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
        // Held until the file is in place, so that an earlier save cannot replace a later one.
        let _reloads = self.0.lock_reloads();
        let output = layout::save(self.runtime(), &self.runtime().plan.load_full());
        let header = output
            .header(self.now())
            .filter(|header| header.len() + output.bytes.len() <= MAX_BYTES);
        replace(
            path.as_ref(),
            [&header.ok_or(io::ErrorKind::FileTooLarge)?, &output.bytes],
        )
    }
}

/// On Unix, only its owner can read the new file, which holds the hasher's secret.
fn replace(path: &Path, parts: [&[u8]; 2]) -> io::Result<()> {
    let path = target_of(std::path::absolute(path)?)?;
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    parts
        .into_iter()
        .try_for_each(|part| file.write_all(part))?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    // Until the folder is on disk, a power cut can bring the old file back.
    #[cfg(unix)]
    File::open(folder)?.sync_all()?;
    Ok(())
}

/// Follows symbolic links, also to a file that does not exist yet.
fn target_of(mut path: PathBuf) -> io::Result<PathBuf> {
    for _ in 0..MAX_LINKS {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = path.with_file_name("").join(fs::read_link(&path)?);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

impl EngineBuilder {
    /// Starts where the engine that [saved](Engine::save) this had got to, under its rules.
    ///
    /// [`Engine::set_rules`] is then a reload, and keeps the state that a reload keeps.
    pub fn restore(mut self, saved: impl Into<Option<SavedState>>) -> Self {
        let restore =
            |saved: SavedState| Box::new(|builder, clock| saved.restore(builder, clock)) as _;
        self.restore = saved.into().map(restore);
        self
    }
}

/// An intact file from [`Engine::save`], for [`EngineBuilder::restore`].
pub struct SavedState {
    file: Vec<u8>,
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
            return Err(FormError::Foreign.into());
        }
        let mut saved = Self { file: Vec::new() };
        file.take(MAX_BYTES as u64).read_to_end(&mut saved.file)?;
        saved.open()?;
        Ok(saved)
    }

    fn open(&self) -> Result<(Header, Input<'_>), Cause> {
        let mut input = Input::open(&self.file)?;
        Ok((Header::read(&mut input).map_err(Cause::Rule)?, input))
    }

    fn restore(self, builder: EngineBuilder, clock: EngineClock) -> Engine {
        let (header, mut input) = self.open().expect("it was checked when it was read");
        let engine = builder.assemble(
            clock.resumed_from(input.saved_at()),
            Hasher::with_secret(header.secret),
        );
        engine.0.reload(&header.rules);
        layout::restore(engine.runtime(), &header, &mut input);
        engine
    }
}

impl fmt::Debug for SavedState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedState")
            .field("bytes", &self.file.len())
            .finish()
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
    #[error(transparent)]
    Form(#[from] FormError),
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
