//! The routes that a replay gives to paths.

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use leapstat_std::{Rule, routes::Routes};

use crate::console::warn;

/// The routes that were `given` on the command line, and those that the `rules` name.
pub(super) fn routes(given: &[String], rules: &[Rule]) -> Result<Routes> {
    let (mut routes, mut seen) = (Routes::default(), HashSet::default());
    for route in given.iter().filter(|route| seen.insert(route.as_str())) {
        let is_old_style = route.contains("/:") || route.contains("/*");
        ensure!(
            route.starts_with('/') && !is_old_style,
            "--route {route:?} is not like /users/{{id}} or /files/{{*rest}}"
        );
        routes
            .add(route)
            .with_context(|| format!("cannot use --route {route:?}"))?;
    }
    let named = rules.iter().flat_map(Rule::named_resources);
    for name in named.filter(|name| name.starts_with('/') && seen.insert(name)) {
        if let Err(error) = routes.add(name) {
            warn(format_args!(
                "the resource {name:?} is not used as a route: {error}"
            ));
        }
    }
    Ok(routes)
}
