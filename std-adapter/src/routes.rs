//! Gives a path the name of its route, with the matcher that axum uses.
//!
//! Public only for the `leapstat` command, which gives a logged request the resource that the layer
//! would have given it. It is not covered by semver.

use matchit::{InsertError, Router};

/// Templates such as `/users/{id}`.
#[derive(Debug, Default)]
pub struct Routes {
    router: Router<Box<str>>,
    /// Without any, each route is its own path.
    has_parameters: bool,
}

impl Routes {
    /// Adds one.
    ///
    /// # Errors
    ///
    /// If it is malformed, or matches the same paths as another.
    pub fn add(&mut self, template: &str) -> Result<(), InsertError> {
        self.router.insert(template, template.into())?;
        self.has_parameters |= template.contains('{');
        Ok(())
    }

    /// The template that matches `path`. It may be `None` if that is the path itself.
    pub fn of(&self, path: &str) -> Option<&str> {
        let matched = self.has_parameters.then(|| self.router.at(path).ok())??;
        Some(matched.value)
    }
}
