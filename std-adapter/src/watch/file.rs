//! Tells when a rule file has changed and come to rest.

use std::{fs, path::PathBuf, time::SystemTime};

use crate::rules::{ReadError, Rule, from_toml, read_with};

/// A file's text, or why it has none.
type Content = Result<String, String>;

/// So many looks in a row show that a text is at rest, even if something keeps saving it.
const LOOKS_IF_SAVED_AGAIN: u32 = 3;

pub(super) struct WatchedFile {
    path: PathBuf,
    /// What the user has last heard of. Times cannot stand in for it: a copy may keep an old one.
    reported: Content,
    /// What the last look found, and how many in a row have.
    seen: Content,
    looks: u32,
    /// It tells two saves apart that were caught at the same place.
    modified: Option<SystemTime>,
}

impl WatchedFile {
    pub(super) fn open(path: PathBuf) -> Result<(Self, Vec<Rule>), ReadError> {
        let (text, rules) = read_with(&path, |text| Ok((text.to_owned(), from_toml(text)?)))?;
        let file = Self {
            path,
            reported: Ok(text.clone()),
            seen: Ok(text),
            looks: 1,
            modified: None,
        };
        Ok((file, rules))
    }

    #[cfg(feature = "console")]
    pub(super) fn path(&self) -> &std::path::Path {
        &self.path
    }

    /// Takes note that the file has been given `text`, which is then no news.
    #[cfg(feature = "console")]
    pub(super) fn note_saved(&mut self, text: String) {
        (self.reported, self.seen) = (Ok(text.clone()), Ok(text));
    }

    /// What the file holds, if that is news and has come to rest.
    pub(super) fn look(&mut self) -> Option<Result<Vec<Rule>, ReadError>> {
        let mut text = None;
        let rules = read_with(&self.path, |found| {
            text = Some(found.to_owned());
            let is_news = self.reported.as_deref() != Ok(found);
            is_news.then(|| from_toml(found)).transpose()
        });
        let fault = || rules.as_ref().err().map(ReadError::to_string);
        let content = text.ok_or_else(|| fault().unwrap_or_default());
        let modified = fs::metadata(&self.path).and_then(|file| file.modified());

        let (modified, is_same) = (modified.ok(), content == self.seen);
        self.looks = if is_same {
            self.looks.saturating_add(1)
        } else {
            1
        };
        let is_at_rest =
            (is_same && modified == self.modified) || self.looks >= LOOKS_IF_SAVED_AGAIN;
        (self.seen, self.modified) = (content, modified);
        if !is_at_rest || self.seen == self.reported {
            return None;
        }
        self.reported = self.seen.clone();
        rules.transpose()
    }
}
