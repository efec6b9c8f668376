//! Output files, which appear whole or not at all, and never in place of an input.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use same_file::Handle;
use tempfile::NamedTempFile;

use crate::{args::is_standard_stream, console::Pipe};

/// Opens a run's outputs, and refuses any that would overwrite a file that the run uses.
pub(crate) struct Outputs {
    in_use: Vec<(Handle, &'static str)>,
    destinations: Vec<PathBuf>,
}

/// Dropping it without a [`commit`] leaves its path as it was.
pub(crate) struct Output {
    path: PathBuf,
    target: Target,
}

enum Target {
    /// The file has no name, so that nothing is left of it even if the process is killed.
    Draft { file: File, destination: PathBuf },
    /// Standard output, a pipe or a device, none of which can be replaced.
    Stream(Pipe<Box<dyn Write>>),
}

impl Outputs {
    pub(crate) fn new<'a>(inputs: impl IntoIterator<Item = &'a Path>) -> Self {
        let handle = |path: &Path| {
            if is_standard_stream(path) {
                Handle::stdin().ok()
            } else {
                // Opening a named pipe would wait for its writer.
                path.is_file().then(|| Handle::from_path(path).ok())?
            }
        };
        let inputs = inputs.into_iter().filter_map(handle);
        let stdout = Handle::stdout().map(|handle| (handle, "standard output"));
        Self {
            in_use: inputs.map(|it| (it, "an input")).chain(stdout).collect(),
            destinations: Vec::new(),
        }
    }

    pub(crate) fn open(&mut self, path: &Path) -> Result<Output> {
        Ok(Output {
            target: self.target(path).with_context(|| cannot_write(path))?,
            path: path.into(),
        })
    }

    pub(crate) fn has_standard_output(&self) -> bool {
        self.destinations.iter().any(|it| is_standard_stream(it))
    }

    fn target(&mut self, path: &Path) -> Result<Target> {
        if is_standard_stream(path) {
            self.claim(path)?;
            return Ok(Target::Stream(Pipe(Box::new(io::stdout()))));
        }
        let destination = match fs::metadata(path).ok() {
            Some(metadata) if !metadata.is_file() => {
                return Ok(Target::Stream(Pipe(Box::new(File::create(path)?))));
            }
            Some(_) => self.resolve_existing(path)?,
            None => resolve_new(path)?,
        };
        self.claim(&destination)?;
        let file = tempfile::tempfile_in(folder_of(&destination))?;
        Ok(Target::Draft { file, destination })
    }

    fn resolve_existing(&self, path: &Path) -> Result<PathBuf> {
        // Opened for writing, so that a file that may not be changed is not replaced either.
        let handle = Handle::from_file(File::options().append(true).open(path)?)?;
        for (used, role) in &self.in_use {
            ensure!(*used != handle, "it is also {role}");
        }
        Ok(path.canonicalize()?)
    }

    fn claim(&mut self, destination: &Path) -> Result<()> {
        let is_taken = self.destinations.iter().any(|taken| taken == destination);
        ensure!(!is_taken, "it is also another output");
        self.destinations.push(destination.into());
        Ok(())
    }
}

fn resolve_new(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let parts = path.parent().zip(path.file_name());
    let (folder, name) = parts.context("it does not name a file")?;
    Ok(folder.canonicalize()?.join(name))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// Puts the outputs in place. Whatever can run out of space comes before the first is replaced.
pub(crate) fn commit(outputs: impl IntoIterator<Item = Output>) -> Result<()> {
    let mut ready = Vec::new();
    for mut output in outputs {
        output.flush()?;
        if let Target::Draft { file, destination } = output.target {
            let copy = copy_beside(file, &destination);
            ready.push((
                copy.with_context(|| cannot_write(&output.path))?,
                destination,
            ));
        }
    }
    for (copy, destination) in ready {
        let renamed = copy.persist(&destination).map_err(|failed| failed.error);
        renamed.with_context(|| cannot_write(&destination))?;
    }
    Ok(())
}

/// In the same folder, since only there is a rename atomic.
fn copy_beside(mut draft: File, destination: &Path) -> io::Result<NamedTempFile> {
    let mut copy = tempfile::Builder::new()
        .prefix(".leapstat-")
        .make_in(folder_of(destination), |path| File::create_new(path))?;
    if let Ok(existing) = fs::metadata(destination) {
        copy.as_file().set_permissions(existing.permissions())?;
    }
    draft.rewind()?;
    io::copy(&mut draft, copy.as_file_mut())?;
    Ok(copy)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

impl Output {
    fn attempt<T>(&mut self, act: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> io::Result<T> {
        let result = match &mut self.target {
            Target::Draft { file, .. } => act(file),
            Target::Stream(stream) => act(stream),
        };
        result.map_err(|error| {
            let message = format!("{}: {error}", cannot_write(&self.path));
            io::Error::new(error.kind(), message)
        })
    }
}

/// Its errors name the path.
impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|target| target.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(|target| target.flush())
    }
}
