//! The options that name recorded traffic, and say how to read it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};

use super::is_standard_stream;
use crate::read::{Format, LogFormat, NamedField, Server, Template};

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct Input {
    /// Access logs, request lists (.csv, .tsv), or - for standard input; any may be gzipped
    #[arg(required = true, value_name = "INPUT")]
    pub(crate) inputs: Vec<PathBuf>,
    /// Read the input as this, whatever its name
    #[arg(long)]
    format: Option<FormatName>,
    /// The nginx log_format or Apache LogFormat that wrote the log
    #[arg(long, value_name = "STRING", allow_hyphen_values = true, conflicts_with_all = ["format", "field"])]
    log_format: Option<Template>,
    /// A field of JSON lines, such as end=ts, duration_ms=took, client=ip, uri=http.path or status=code
    #[arg(long, value_name = "ROLE=NAME", value_delimiter = ',')]
    field: Vec<NamedField>,
    /// Name clients by X-Forwarded-For, trusting its last N entries
    #[arg(long, value_name = "N")]
    proxies: Option<usize>,
    /// A route such as /users/{id}, whose paths are one resource; can be repeated
    #[arg(long, value_name = "TEMPLATE")]
    pub(crate) route: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    /// The common or combined format, with or without a virtual host
    Log,
    /// A request list
    Csv,
    /// Caddy's JSON
    Caddy,
    /// Traefik's JSON
    Traefik,
    /// Envoy's or Istio's default text
    Envoy,
    /// An AWS Application Load Balancer's
    Alb,
    /// HAProxy's option httplog
    Haproxy,
    /// The W3C extended format, of IIS and CloudFront
    W3c,
    /// Other JSON lines, with --field
    Json,
}

impl Input {
    /// One for each of the inputs.
    pub(crate) fn formats(&self) -> Result<Vec<Format>> {
        let named = self.named_log_format()?;
        let format_of = |path: &PathBuf| {
            let is_list = match self.format {
                Some(name) => matches!(name, FormatName::Csv),
                None => named.is_none() && is_table(path),
            };
            if is_list {
                let has_log_options = self.proxies.is_some() || !self.route.is_empty();
                ensure!(
                    !has_log_options,
                    "--proxies and --route are for logs, not request lists"
                );
                return Ok(Format::RequestList);
            }
            let log = named.clone().unwrap_or_else(LogFormat::common);
            let Some(proxies) = self.proxies else {
                return Ok(Format::Log(log));
            };
            let log = log.behind(proxies).context("cannot use this format")?;
            Ok(Format::Log(log))
        };
        self.inputs.iter().map(format_of).collect()
    }

    fn named_log_format(&self) -> Result<Option<LogFormat>> {
        let json = |server| LogFormat::json(&self.field, server).context("--field is incomplete");
        Ok(Some(match (self.format, self.field.is_empty()) {
            (Some(FormatName::Caddy), _) => json(Some(Server::Caddy))?,
            (Some(FormatName::Traefik), _) => json(Some(Server::Traefik))?,
            (Some(FormatName::Json), _) | (None, false) => json(None)?,
            (Some(_), false) => bail!("--field is for JSON, and that --format is not"),
            (Some(FormatName::Envoy), _) => Server::Envoy.format().clone(),
            (Some(FormatName::Alb), _) => Server::Alb.format().clone(),
            (Some(FormatName::Haproxy), _) => Server::Haproxy.format().clone(),
            (Some(FormatName::W3c), _) => Server::W3c.format().clone(),
            _ => return Ok(self.log_format.clone().map(LogFormat::text)),
        }))
    }

    pub(crate) fn name(&self) -> String {
        match self.inputs.len() - 1 {
            0 => input_name(&self.inputs[0]),
            others => format!("{} and {others} more", input_name(&self.inputs[0])),
        }
    }
}

fn is_table(path: &Path) -> bool {
    let name = path.to_string_lossy().to_ascii_lowercase();
    let name = name.trim_end_matches(".gz");
    name.ends_with(".csv") || name.ends_with(".tsv")
}

pub(crate) fn input_name(path: &Path) -> String {
    if is_standard_stream(path) {
        "standard input".into()
    } else {
        path.display().to_string()
    }
}
