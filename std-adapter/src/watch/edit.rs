//! Reads and replaces a watched file for the console.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, Weak,
        mpsc::{self, Sender},
    },
};

use tempfile::NamedTempFile;

use super::{Job, Reload, RuleWatcher, WatchError, WatchedFile, load};
use crate::{
    Engine,
    rules::{ReadError, Rule, read_with},
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum EditError {
    #[error("the rule file is no longer watched, as its RuleWatcher was dropped")]
    Unwatched,
    #[error("someone else has changed the rules since this edit began")]
    Outdated,
    #[error("cannot read the rule file {0}")]
    Read(#[from] ReadError),
    #[error("cannot save the rule file, so nothing has changed: {0}")]
    Write(#[from] io::Error),
    #[error("the file is saved, but its rules are not in force: {0}")]
    Load(#[from] WatchError),
}

/// A handle on a watcher's file. It does not keep the watcher running.
#[derive(Clone)]
pub(crate) struct Editor(Weak<Sender<Job>>);

impl RuleWatcher {
    pub(crate) fn editor(&self) -> Editor {
        let running = self.running.as_ref();
        Editor(running.map_or_else(Weak::new, |(jobs, _)| Arc::downgrade(jobs)))
    }
}

impl Editor {
    /// The file's path and its text.
    pub(crate) fn read(&self) -> Result<(PathBuf, String), EditError> {
        self.ask(|_, file| Ok(((file.path().into(), text_of(file.path())?), None)))
    }

    /// Replaces the file by `text` if it still holds `old`, and puts `rules`, those of `text`, in force.
    pub(crate) fn save(
        &self,
        old: String,
        text: String,
        rules: Vec<Rule>,
    ) -> Result<(), EditError> {
        self.ask(move |engine, file| {
            // A symbolic link stays one.
            let target = fs::canonicalize(file.path())?;
            let draft = draft(&target, &text)?;
            // As late as can be, since other programs take no lock that could be waited for.
            if text_of(file.path())? != old {
                return Err(EditError::Outdated);
            }
            draft.persist(&target).map_err(io::Error::from)?;
            // Until the folder is on disk, a power cut can bring the old file back. The new one is in
            // place whether or not this works.
            let _ = target.parent().map(|folder| File::open(folder)?.sync_all());
            file.note_saved(text);
            Ok(((), Some(load(engine, rules)?)))
        })
    }

    /// Waits for the watcher's thread to do `work`, which also gives any reload to report.
    fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Engine, &mut WatchedFile) -> Result<(T, Option<Reload>), EditError>
        + Send
        + 'static,
    ) -> Result<T, EditError> {
        let (reply, answer) = mpsc::channel();
        let job: Job = Box::new(move |engine, file| {
            let mut result = work(engine, file);
            let reload = result.as_mut().ok().and_then(|(_, reload)| reload.take());
            let _ = reply.send(result.map(|(value, _)| value));
            reload
        });
        // A job that is dropped undone ends the wait below.
        drop(self.0.upgrade().ok_or(EditError::Unwatched)?.send(job));
        answer.recv().unwrap_or(Err(EditError::Unwatched))
    }
}

fn text_of(path: &Path) -> Result<String, ReadError> {
    read_with(path, |text| Ok(text.to_owned()))
}

/// A file with `text` beside `target`, with the same permissions and, if we may, the same owner.
fn draft(target: &Path, text: &str) -> io::Result<NamedTempFile> {
    // A rename would replace even a file that we are not meant to write.
    let metadata = File::options().write(true).open(target)?.metadata()?;
    if metadata.permissions().readonly() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let mut draft = NamedTempFile::new_in(target.parent().ok_or(io::ErrorKind::IsADirectory)?)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(&draft, None, Some(metadata.gid()));
        let _ = fchown(&draft, Some(metadata.uid()), None);
    }
    draft.as_file().set_permissions(metadata.permissions())?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().sync_all()?;
    Ok(draft)
}
