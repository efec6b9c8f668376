//! Which calls a rule applies to.

use leapstat::Duration;

use super::{Counts, Missing, Origins, Pattern, Policy, RESOURCE, Scope};

/// Keys with the patterns of which one must match, in the order of their names.
pub(crate) type Conditions = Vec<(String, Vec<Pattern>)>;

/// A key, and the limit for each of some values, in their order.
pub(crate) type LimitsBy = (String, Vec<(String, u32)>);

/// One limit, and the calls that it applies to. A call must pass every rule that applies to it.
///
/// ```
/// use leapstat_std::{BreakerPolicy, Policy, Rate, Ratio, Rule};
///
/// let rules = [
///     Rule::new("checkout", Rate::per_second(100)),
///     Rule::new("checkout", Rate::per_second(5)).for_each_origin(),
///     Rule::new("payments", BreakerPolicy::error_ratio(Ratio::percent(50))),
///     Rule::by_default(Rate::per_second(1_000)),
///     Rule::inbound(Policy::Concurrency(500)),
/// ];
/// # leapstat_std::Engine::with_rules(rules)?;
/// # Ok::<(), leapstat_std::rules::RuleError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Rule {
    scope: Scope,
    origins: Origins,
    policy: Policy,
    name: Option<String>,
    pub(crate) per: Vec<String>,
    pub(crate) when: Conditions,
    pub(crate) unless: Conditions,
    pub(crate) limit_by: Option<LimitsBy>,
    pub(crate) limit_from: Option<String>,
    missing: Missing,
    counts: Counts,
    queue: Duration,
    is_shadow: bool,
}

impl Rule {
    /// A rule for all calls to `resource` together.
    pub fn new(resource: impl Into<String>, policy: impl Into<Policy>) -> Self {
        Self::scoped(Scope::Resource(resource.into()), policy.into())
    }

    /// A rule for each resource separately.
    ///
    /// A resource's own rule replaces it if both are for the same origins and of the same kind.
    /// Rates, pacing and warm-up count as one kind.
    pub fn by_default(policy: impl Into<Policy>) -> Self {
        Self::scoped(Scope::Default, policy.into())
    }

    /// A rule for the inbound calls to all resources together. It lets a call wait only for a place.
    ///
    /// Unless it is for certain origins or keys, it refuses with [`Overload`](leapstat::Reason::Overload).
    pub fn inbound(policy: impl Into<Policy>) -> Self {
        Self::scoped(Scope::Inbound, policy.into())
    }

    pub(crate) fn scoped(scope: Scope, policy: Policy) -> Self {
        Self {
            scope,
            origins: Origins::All,
            policy,
            name: None,
            per: Vec::new(),
            when: Vec::new(),
            unless: Vec::new(),
            limit_by: None,
            limit_from: None,
            missing: Missing::Share,
            counts: Counts::Weight,
            queue: Duration::ZERO,
            is_shadow: false,
        }
    }

    /// Applies only to calls from `origin`.
    pub fn for_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins = Origins::Named(origin.into());
        self
    }

    /// Applies to each origin separately. Calls without one [share](Self::if_missing) a state.
    ///
    /// An origin that has a [rule of its own](Self::for_origin) of the same kind and period is left out.
    pub fn for_each_origin(mut self) -> Self {
        self.origins = Origins::Each;
        self
    }

    /// Applies to each value of `key` separately. With several keys, each combination has its own
    /// state. Calls without the key [share](Self::if_missing) one.
    ///
    /// A rule with keys or conditions only adds. It replaces no other rule, and none replaces it.
    ///
    /// ```
    /// use leapstat_std::{Engine, Rate, Rule};
    ///
    /// let free = Rule::inbound(Rate::per_day(1)).per("tenant").when("plan", ["free"]);
    /// let engine = Engine::with_rules([free])?;
    /// let keys = [("tenant", "acme"), ("plan", "free")];
    /// assert!(engine.call("/a").inbound().keys(&keys).enter().is_ok());
    /// assert!(engine.call("/b").inbound().keys(&keys).enter().is_err());
    /// # Ok::<(), leapstat_std::rules::RuleError>(())
    /// ```
    pub fn per(mut self, key: impl Into<String>) -> Self {
        self.per.push(key.into());
        self.per.sort();
        self
    }

    /// Chooses what becomes of a call that lacks a key of [`per`](Self::per), or an origin under
    /// [`for_each_origin`](Self::for_each_origin). By default such calls share one state.
    pub fn if_missing(mut self, missing: Missing) -> Self {
        self.missing = missing;
        self
    }

    /// Applies only to calls whose `key` matches one of `patterns`. All such conditions must hold.
    /// The `method` `GET` covers `HEAD`, which servers answer with the same handler.
    pub fn when(
        mut self,
        key: impl Into<String>,
        patterns: impl IntoIterator<Item: Into<Pattern>>,
    ) -> Self {
        add(&mut self.when, key.into(), patterns);
        self
    }

    /// Leaves out the calls for which this and all other such conditions hold.
    pub fn unless(
        mut self,
        key: impl Into<String>,
        patterns: impl IntoIterator<Item: Into<Pattern>>,
    ) -> Self {
        add(&mut self.unless, key.into(), patterns);
        self
    }

    /// Gives calls another limit if their `key` has one of these values. All others have the rule's own.
    ///
    /// The count is the same whichever limit applies, so it follows a tenant from plan to plan. This is
    /// for rates, paces, months and fixed concurrency limits. A burst scales with the limit.
    ///
    /// ```
    /// use leapstat_std::{Engine, Rate, Rule};
    ///
    /// let daily = Rule::new("api", Rate::per_day(1)).per("tenant").limit_by("plan", [("pro", 2)]);
    /// let engine = Engine::with_rules([daily])?;
    /// let passes = |plan| engine.call("api").keys(&[("tenant", "acme"), ("plan", plan)]).enter().is_ok();
    /// assert_eq!(["trial", "trial", "pro", "pro"].map(passes), [true, false, true, false]);
    /// # Ok::<(), leapstat_std::rules::RuleError>(())
    /// ```
    pub fn limit_by(
        mut self,
        key: impl Into<String>,
        limits: impl IntoIterator<Item = (impl Into<String>, u32)>,
    ) -> Self {
        let mut limits = Vec::from_iter(
            limits
                .into_iter()
                .map(|(value, limit)| (value.into(), limit)),
        );
        limits.sort();
        self.limit_by = Some((key.into(), limits));
        self
    }

    /// Gives a call the limit that its `key` holds as a whole number, such as one from a database.
    ///
    /// That goes before [`limit_by`](Self::limit_by). A value that is no number is ignored, and
    /// [counted](crate::RuleStats::bad_limits). The key cannot be one that a client sends.
    pub fn limit_from(mut self, key: impl Into<String>) -> Self {
        self.limit_from = Some(key.into());
        self
    }

    /// Gives it a name that no other rule has. That labels it in responses and metrics, identifies
    /// it across a reload, and lets an [operator](crate::Engine::rule) reach it.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Chooses what a call takes from a rate or a pace; by default, its weight.
    pub fn counting(mut self, counts: Counts) -> Self {
        self.counts = counts;
        self
    }

    /// Lets a call wait up to `max_wait` for a place under a concurrency limit, fixed or adaptive.
    pub fn with_queue(mut self, max_wait: impl Into<Duration>) -> Self {
        self.queue = max_wait.into();
        self
    }

    /// Keeps its state as if it were enforced, and [counts](crate::Engine::rule_stats) the calls
    /// that it would have refused or delayed, but does neither.
    pub fn shadow(mut self) -> Self {
        self.is_shadow = true;
        self
    }

    /// Enforces `policy` instead, on the same calls. For the `leapstat` command.
    #[doc(hidden)]
    pub fn with_policy(mut self, policy: impl Into<Policy>) -> Self {
        self.policy = policy.into();
        self
    }

    /// The resources that it names: the one that it limits, the one that it watches, and those that
    /// its conditions match exactly. One can come twice. For the `leapstat` command.
    #[doc(hidden)]
    pub fn named_resources(&self) -> impl Iterator<Item = &str> {
        let conditions = self.when.iter().chain(&self.unless);
        let on_resource = conditions.filter(|(key, _)| key == RESOURCE);
        let patterns = on_resource.flat_map(|(_, patterns)| patterns);
        self.resources()
            .chain(patterns.filter_map(Pattern::exact_text))
    }

    /// Its [name](Self::named).
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Its name, or failing that `#` and its number, given its `position` in a list.
    pub fn label(&self, position: usize) -> String {
        self.name
            .clone()
            .unwrap_or_else(|| format!("#{}", position.saturating_add(1)))
    }

    /// What it does [if a key is missing](Self::if_missing).
    pub fn missing(&self) -> Missing {
        self.missing
    }

    /// What it [counts](Self::counting).
    pub fn counts(&self) -> &Counts {
        &self.counts
    }

    /// The name of the [amount](Counts::Amount) that it counts, if it does.
    pub fn amount(&self) -> Option<&str> {
        match &self.counts {
            Counts::Amount(name) => Some(name),
            _ => None,
        }
    }

    /// How long a call may wait in its [queue](Self::with_queue); zero if it has none.
    pub fn queue(&self) -> Duration {
        self.queue
    }

    /// Whether it is a [shadow](Self::shadow).
    pub fn is_shadow(&self) -> bool {
        self.is_shadow
    }

    /// The names of all the keys that it mentions. One can come twice.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let by = self.limit_by.iter().map(|(key, _)| key);
        self.choosing_keys()
            .chain(by.chain(&self.limit_from).map(String::as_str))
    }

    /// Those in its [`per`](Self::per) and its conditions.
    pub(crate) fn choosing_keys(&self) -> impl Iterator<Item = &str> {
        let tested = self.when.iter().chain(&self.unless).map(|(key, _)| key);
        self.per.iter().chain(tested).map(String::as_str)
    }

    /// Whether it takes no part in which rules replace which.
    pub(crate) fn only_adds(&self) -> bool {
        self.choosing_keys().next().is_some() || self.policy == Policy::Deny
    }

    /// The resources that it applies to.
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    /// The callers that it applies to.
    pub fn origins(&self) -> &Origins {
        &self.origins
    }

    /// What it enforces.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }
}

fn add(conditions: &mut Conditions, key: String, patterns: impl IntoIterator<Item: Into<Pattern>>) {
    let position = conditions.partition_point(|(other, _)| *other <= key);
    conditions.insert(
        position,
        (key, patterns.into_iter().map(Into::into).collect()),
    );
}
