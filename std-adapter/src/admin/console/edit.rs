//! Shows the rules as TOML, and checks and applies an edit of them.

use std::hash::Hasher;

use http::StatusCode;
use serde::Serialize;
use siphasher::sip::SipHasher13;

use super::{Console, changes::Changes, reply::Fault};
use crate::{
    Policy, Rule,
    rules::{self, InvalidRule},
    sync::lock,
    watch::EditError,
};

#[derive(Serialize)]
pub(super) struct Source {
    text: String,
    /// A hash of the text, which an edit of it has to bring along. It outlasts a restart.
    version: String,
    /// `None` if edits are not saved.
    file: Option<String>,
}

impl Source {
    fn new(text: String, file: Option<String>) -> Self {
        let mut hasher = SipHasher13::new();
        hasher.write(text.as_bytes());
        let version = format!("{:016x}", hasher.finish());
        Self {
            text,
            version,
            file,
        }
    }
}

impl From<EditError> for Fault {
    fn from(error: EditError) -> Self {
        let status = match error {
            EditError::Outdated => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

impl Console {
    pub(super) fn source(&self) -> Result<Source, Fault> {
        let Some(editor) = &self.file else {
            return Ok(Source::new(rules::to_toml(&self.engine().rules()), None));
        };
        let (path, text) = editor.read()?;
        Ok(Source::new(text, Some(path.display().to_string())))
    }

    pub(super) fn preview(&self, body: &[u8]) -> Result<Changes, Fault> {
        let (_, rules) = self.parse_rules(body)?;
        Ok(Changes::between(&self.engine().rules(), &rules))
    }

    /// Replaces the text of this `version`.
    pub(super) fn apply(&self, version: &str, body: &[u8]) -> Result<Source, Fault> {
        let _editing = lock(&self.shared.editing);
        let parsed = self.parse_rules(body);
        let changes =
            (parsed.as_ref()).map(|(_, rules)| Changes::between(&self.engine().rules(), rules));
        let summary = changes.map(|changes| changes.summary()).unwrap_or_default();
        self.obey("apply", &summary, || {
            let ((text, rules), old) = (parsed?, self.source()?);
            if old.version != version {
                return Err(EditError::Outdated.into());
            }
            let Some(editor) = &self.file else {
                let source = Source::new(rules::to_toml(&rules), None);
                self.engine().set_rules(rules).map_err(Fault::bad_input)?;
                return Ok(source);
            };
            editor.save(old.text, text.into(), rules)?;
            Ok(Source::new(text.into(), old.file))
        })
    }

    /// The engine accepts any rules that this gives, so no file is saved that it could not start with.
    fn parse_rules<'a>(&self, body: &'a [u8]) -> Result<(&'a str, Vec<Rule>), Fault> {
        let text = str::from_utf8(body).map_err(|error| {
            let lines = body[..error.valid_up_to()].split(|&byte| byte == b'\n');
            Fault::bad_input("the text is not UTF-8").at_line(Some(lines.count()))
        })?;
        let rules = rules::from_toml(text)
            .map_err(|error| Fault::bad_input(error.message()).at_line(Some(error.line())))?;
        let is_shared = |rule: &Rule| matches!(rule.policy(), Policy::Fleet(_));
        if rules.iter().any(is_shared) && !self.shared.engine.has_fleet() {
            let line = text
                .lines()
                .position(|line| line.trim_start().starts_with("fleet_rate"));
            return Err(Fault::bad_input(InvalidRule::NoFleet).at_line(line.map(|line| line + 1)));
        }
        Ok((text, rules))
    }
}
