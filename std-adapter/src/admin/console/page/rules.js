// The view of each rule, and of whom it refuses and admits most.

/** @type {RuleQuery} */
const ruleQuery = { search: "", rule: null, only_doubtful: false, page: 0 };

/** @param {Partial<RuleQuery>} change */
function changeRules(change) {
  Object.assign(ruleQuery, { page: 0, rule: null }, change);
  return refresh();
}

/**
 * @param {RuleRow} row
 * @param {boolean} isAlone
 */
function ruleCard(row, isAlone) {
  const { rule, words, is_shadow, doubt, breaker, most_refused, most_used } = row;
  /** @type {(name: string, number: number, tone?: string) => Element} */
  const figure = (name, number, tone = "plain") =>
    h("div", h("dt", name), h(`dd.${number > 0 ? tone : "nil"}`, count(number)));
  /** @type {(title: string, hitters: Hitter[]) => Element} */
  const list = (title, hitters) =>
    h("div", h("h4", title), hitters.length > 0 ? ranking(hitters, false) : h("p.quiet", "Nobody"));
  const hasKeys = most_refused.length + most_used.length > 0;
  return h(
    doubt === null ? "article.card.rule" : "article.card.rule.doubtful",
    h(
      "div",
      h(
        "div.title",
        h("h3", h("bdi.name", rule)),
        is_shadow && h("span.badge", "Shadow"),
        breaker && breakerBadge(breaker),
      ),
      h("p.words", words),
      doubt !== null && h("p.warn", h("strong", doubt)),
      h(
        "dl",
        figure("Judged", row.judged),
        figure(is_shadow ? "Would refuse" : "Refused", row.refused, is_shadow ? "warn" : "bad"),
        row.delayed > 0 && figure("Would delay", row.delayed, "warn"),
        row.missing_keys > 0 && figure("Lacked its key", row.missing_keys),
      ),
      h(
        "div.actions",
        ...(breaker && !is_shadow ? breakerButtons({ rule, words, keys: [] }, breaker) : []),
        hasKeys && !isAlone && button("button.link", [rule], () => changeRules({ rule }), "More keys"),
      ),
    ),
    hasKeys && list(is_shadow ? "Would refuse most" : "Refused most", most_refused),
    hasKeys && list("Used most, roughly", most_used),
  );
}

/** @param {RuleList} list */
function showRules({ rules, matches, page, pages, rows }) {
  /** @type {(to: number, label: string) => Child} */
  const turn = (to, label) => to >= 0 && to < pages && button("button", label, () => changeRules({ page: to }), label);
  show(
    byId("rule-list"),
    ruleQuery.rule !== null &&
      h(
        "p",
        button("button", "all", () => changeRules({}), "All rules"),
      ),
    rules === 0 && emptyState("No rules are in force", "Every call passes. Write the first rule under Edit."),
    rules > 0 && matches === 0 && emptyState("No rule matches", `There are ${plural(rules, "rule")} in all.`),
    ...rows.map((row) => ruleCard(row, matches === 1)),
    pages > 1 &&
      h("div.actions", turn(page - 1, "Previous"), h("span", `Page ${page + 1} of ${pages}`), turn(page + 1, "Next")),
    matches > 0 &&
      h(
        "p.quiet.note",
        "A rule's totals run from when it came into force. The counts of keys are estimates for the last 5 to 10 minutes. Choose a key to explain its calls.",
      ),
  );
}

byId("rule-search").addEventListener("input", () =>
  changeRules({ search: typed("rule-search", HTMLInputElement).value }),
);
byId("only-doubtful").addEventListener("change", () =>
  changeRules({ only_doubtful: typed("only-doubtful", HTMLInputElement).checked }),
);
