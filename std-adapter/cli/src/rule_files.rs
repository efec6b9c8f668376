//! Loads the rule files that a command names.

use std::path::Path;

use anyhow::{Result, bail};
use leapstat_std::{
    Rule,
    rules::{
        self, ParseError,
        sentinel::{Import, Importer},
    },
};

use crate::{args::RuleFiles, console};

type ImportFn = fn(&Importer, &str) -> Result<Import, ParseError>;

/// The TOML rules, then Sentinel's flow, degrade, system, parameter and authority rules.
pub(crate) fn load(files: &RuleFiles) -> Result<Vec<Rule>> {
    let mut all = Vec::new();
    for path in &files.rules {
        all.extend(read_toml(path)?);
    }

    let with_fleet = |instances| Importer::new().with_fleet(instances);
    let importer = files.instances.map_or_else(Importer::new, with_fleet);
    let kinds: [(_, ImportFn); 5] = [
        (&files.sentinel_flow, Importer::flow),
        (&files.sentinel_degrade, Importer::degrade),
        (&files.sentinel_system, Importer::system),
        (&files.sentinel_param, Importer::param),
        (&files.sentinel_authority, Importer::authority),
    ];
    let (mut unsupported, mut needs_instances) = (String::new(), false);
    for (paths, import) in kinds {
        for path in paths {
            let imported = rules::read_with(path, |json| import(&importer, json))?;
            for warning in imported.warnings() {
                console::warn(format_args!("{}: {warning}", path.display()));
            }
            let (rules, skipped) = imported.into_supported();
            all.extend(rules);
            for rule in skipped {
                unsupported += &format!("\n  {}: {rule}", path.display());
                needs_instances |= files.instances.is_none() && rule.field() == "clusterMode";
            }
        }
    }

    if needs_instances {
        unsupported += "\nTo import cluster rules, give the size of the fleet with --instances.";
    }
    if unsupported.is_empty() {
        return Ok(all);
    }
    if !files.skip_unsupported {
        bail!("not supported:{unsupported}\nTo go on with the rest, add --skip-unsupported.");
    }
    console::warn(format_args!("skipped as not supported:{unsupported}"));
    Ok(all)
}

fn read_toml(path: &Path) -> Result<Vec<Rule>> {
    let extension = path.extension().unwrap_or_default();
    match rules::read_toml(path) {
        Err(error) if extension.eq_ignore_ascii_case("json") && error.parse_error().is_some() => {
            bail!(
                "{error}\nFor Sentinel's rules, name their kind: --sentinel-flow, --sentinel-degrade, \
             --sentinel-system, --sentinel-param or --sentinel-authority."
            )
        }
        read => Ok(read?),
    }
}
