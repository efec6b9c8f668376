//! From rules to the text of a rule file.

use std::fmt::{self, Display, Formatter, Write};

use leapstat::{
    BreakerPolicy, Duration, Pace, Rate, Window,
    limit::{Threshold, Trigger},
};

use super::{VERSION, table::looks_like_pattern};
use crate::rules::{Origins, Policy, Rule, Scope, display::Per};

/// Writes a rule file, without the settings that have their default value.
///
/// [`from_toml`](super::from_toml) gives back the same rules, if they are valid. Characters that
/// could disturb a terminal are written as escapes.
#[must_use]
pub fn to_toml(rules: &[Rule]) -> String {
    Document(rules).to_string()
}

struct Document<'a>(&'a [Rule]);

impl Display for Document<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "version = {VERSION}")?;
        self.0.iter().try_for_each(|rule| Keys(f).rule(rule))
    }
}

struct Keys<'a, 'f>(&'a mut Formatter<'f>);

impl Keys<'_, '_> {
    fn rule(&mut self, rule: &Rule) -> fmt::Result {
        self.0.write_str("\n[[rule]]\n")?;
        match rule.scope() {
            Scope::Resource(name) => self.name("resource", name)?,
            Scope::Default => self.bare("default", true)?,
            Scope::Inbound => self.bare("inbound", true)?,
        }
        match rule.origins() {
            Origins::All => {}
            Origins::Named(origin) => self.name("origin", origin)?,
            Origins::Each => self.bare("each_origin", true)?,
        }
        self.policy(rule.policy())
    }

    fn policy(&mut self, policy: &Policy) -> fmt::Result {
        match policy {
            Policy::Rate(rate) => self.rate("rate", rate),
            Policy::Concurrency(limit) => self.bare("concurrency", limit),
            Policy::Pace(pace) => self.pace(pace),
            Policy::WarmUp(ramp) => {
                match ramp.max_wait() {
                    Some(wait) => self.pace(&Pace::per_second(ramp.limit()).with_max_wait(wait))?,
                    None => self.rate("rate", &Rate::per_second(ramp.limit()))?,
                }
                self.quoted("warm_up", ramp.period())
            }
            Policy::Breaker(breaker) => self.breaker(breaker),
            Policy::ResponseTime(most) => self.quoted("response_time", most),
            Policy::Related(name, threshold) => {
                self.name("related", name)?;
                match *threshold {
                    Threshold::Passes(limit) => self.rate("rate", &Rate::per_second(limit)),
                    Threshold::InFlight(limit) => self.bare("concurrency", limit),
                    Threshold::ResponseTime(most) => self.quoted("response_time", most),
                    other => self.unknown(other),
                }
            }
            Policy::Fleet(fleet) => {
                self.rate("fleet_rate", &fleet.rate())?;
                self.bare("local_limit", fleet.local_limit())
            }
        }
    }

    fn rate(&mut self, key: &str, rate: &Rate) -> fmt::Result {
        let usual = Rate::per_second(0);
        self.quoted(key, Per(rate.limit(), rate.window().length()))?;
        self.buckets(rate.window(), usual.window())?;
        if rate.is_strict() {
            self.bare("strict", true)?;
        }
        self.duration("priority_wait", rate.max_wait(), usual.max_wait())
    }

    fn pace(&mut self, pace: &Pace) -> fmt::Result {
        self.quoted("pace", Per(pace.limit(), pace.period()))?;
        self.duration("max_wait", pace.max_wait(), Pace::per_second(0).max_wait())
    }

    fn breaker(&mut self, breaker: &BreakerPolicy) -> fmt::Result {
        match breaker.trigger() {
            Trigger::ErrorRatio(ratio) => self.quoted("error_ratio", ratio)?,
            Trigger::ErrorCount(count) => self.bare("error_count", count)?,
            Trigger::SlowRatio(ratio, slow) => {
                self.quoted("slow_ratio", ratio)?;
                self.quoted("slower_than", slow)?;
            }
            other => self.unknown(other)?,
        }
        let usual = BreakerPolicy::new(breaker.trigger());
        self.duration("window", breaker.window().length(), usual.window().length())?;
        self.buckets(breaker.window(), usual.window())?;
        if breaker.min_calls() != usual.min_calls() {
            self.bare("min_calls", breaker.min_calls())?;
        }
        self.duration("open_time", breaker.open_time(), usual.open_time())?;
        self.duration(
            "probe_timeout",
            breaker.probe_timeout(),
            usual.probe_timeout(),
        )
    }

    fn buckets(&mut self, window: Window, usual: Window) -> fmt::Result {
        if window.buckets() == usual.buckets() {
            return Ok(());
        }
        self.bare("buckets", window.buckets())
    }

    fn duration(&mut self, key: &str, value: Duration, usual: Duration) -> fmt::Result {
        if value == usual {
            Ok(())
        } else {
            self.quoted(key, value)
        }
    }

    fn name(&mut self, key: &str, name: &str) -> fmt::Result {
        if looks_like_pattern(name) {
            self.bare(key, format_args!("{{ exactly = \"{}\" }}", Escaped(name)))
        } else {
            self.quoted(key, Escaped(name))
        }
    }

    /// A setting from a newer core. No reader takes this key, so the rule is never misread.
    fn unknown(&mut self, setting: impl fmt::Debug) -> fmt::Result {
        self.quoted("unknown", Escaped(&format!("{setting:?}")))
    }

    fn quoted(&mut self, key: &str, value: impl Display) -> fmt::Result {
        writeln!(self.0, "{key} = \"{value}\"")
    }

    fn bare(&mut self, key: &str, value: impl Display) -> fmt::Result {
        writeln!(self.0, "{key} = {value}")
    }
}

/// The inside of a TOML string. TOML writers leave C1 controls and direction overrides as they are.
struct Escaped<'a>(&'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '"' | '\\' => write!(f, "\\{c}"),
            _ if c == '\'' || c.escape_debug().len() == 1 => f.write_char(c),
            ..='\u{ffff}' => write!(f, "\\u{:04X}", u32::from(c)),
            _ => write!(f, "\\U{:08X}", u32::from(c)),
        })
    }
}
