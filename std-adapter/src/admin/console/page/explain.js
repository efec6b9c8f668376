// The view that says what would become of a call.

/** The server offers no more names of keys than this. */
const MAX_KEY_NAMES = 24;

/**
 * The field of each key, and the last value that was put into it. A field cannot hold every character,
 * so that value counts for as long as the field still shows it.
 * @type {Map<string, { input: HTMLInputElement, exact: string }>}
 */
const fields = new Map();

/** The call that each refresh explains anew. @type {Question | null} */
let question = null;

/** @param {string} name */
function fieldOf(name) {
  let field = fields.get(name);
  if (!field) {
    field = { input: document.createElement("input"), exact: "" };
    fill(field.input, { autocapitalize: "off", autocomplete: "off", spellcheck: "false" }, []);
    const title = name === "resource" ? "Route or resource" : name === "origin" ? "Origin" : h("bdi.name", name);
    byId("fields").append(h("label", title, field.input));
    fields.set(name, field);
  }
  return field;
}

function askQuestion() {
  /** @type {Keys} */
  const keys = [...fields].map(([name, { input, exact }]) => [
    name,
    input.value === visible(exact) ? exact : input.value,
  ]);
  const direction = typed("direction", HTMLSelectElement).value;
  question = { keys: keys.filter(([, value]) => value), inbound: direction ? direction === "inbound" : null };
  return refresh();
}

/** @param {Keys} keys */
async function explainCall(keys) {
  typed("question", HTMLFormElement).reset();
  for (const [name, exact] of keys) {
    Object.assign(fieldOf(name), { exact }).input.value = visible(exact);
  }
  history.pushState(null, "", "#explain");
  showView();
  await askQuestion();
  byId("explanation").focus();
}

/** @param {Hitter} hitter */
function explainHitter({ rule, keys }) {
  return ask("example", { rule, keys }).then(explainCall, (error) => toast(Fault.of(error).message, "bad"));
}

/** @param {Verdict} verdict */
function toneOf({ answer }) {
  return { passes: "good", waits: "warn", refused: "bad", skipped: "plain" }[answer];
}

/** @param {Explained} explained */
function headline({ verdict, rows }) {
  if (verdict.answer === "waits") {
    const time = verdict.wait_ms > 0 ? `at least ${duration(verdict.wait_ms * 1000)}` : "for a place";
    return [h("strong", `This call would wait ${time}.`)];
  }
  if (verdict.answer !== "refused") {
    return [h("strong", "This call would pass."), rows.length === 0 && " It meets no rule."];
  }
  const rules = rows.filter((row) => row.verdict.answer === "refused" && !row.is_shadow).map((row) => `“${row.rule}”`);
  return [
    h(
      "strong",
      `This call would be refused${rules.length > 0 ? ` by ${rules.join(" and ")}` : ""}: ${verdict.reason}.`,
    ),
    verdict.retry_ms !== null && ` It could pass in ${duration(verdict.retry_ms * 1000)}.`,
  ];
}

/** @param {Quota} quota */
function quotaShown({ limit, remaining, more_ms }) {
  // An adaptive limit that has seen no overload has the greatest limit there is.
  if (limit === 2 ** 32 - 1) return h("p", "It limits nothing now.");
  return h(
    "div.quota",
    fill(h("progress"), { max: Math.max(limit, 1), value: remaining, "aria-label": "Left of the limit" }, []),
    h(
      "span",
      h("b", WHOLE.format(remaining)),
      ` of ${WHOLE.format(limit)} left`,
      more_ms !== null && `, and more in ${duration(more_ms * 1000)}`,
    ),
  );
}

/**
 * @param {Finding} finding
 * @param {Keys} given
 */
function findingCard(finding, given) {
  const { rule, words, is_shadow, keys, absent_keys, verdict, quota, breaker } = finding;
  const labels = is_shadow
    ? { passes: "Would pass it", waits: "Would delay it", refused: "Would refuse it", skipped: "Skips it" }
    : { passes: "Passes it", waits: "Delays it", refused: "Refuses it", skipped: "Skips it" };
  const tone = is_shadow && verdict.answer === "refused" ? "warn" : toneOf(verdict);
  const allKeys = [...keys, ...given.filter(([name]) => keys.every(([own]) => own !== name))];
  return h(
    `article.card.finding.is-${tone}`,
    h(
      "div.title",
      h("h3", h("bdi.name", rule)),
      h(`span.badge.${tone}`, labels[verdict.answer]),
      is_shadow && h("span.badge", "Shadow"),
      breaker && breakerBadge(breaker),
      keysShown(keys),
      h(
        "div.actions",
        quota !== null && quota.can_reset && quota.remaining < quota.limit && commandButton("reset", finding, allKeys),
        ...(breaker && !is_shadow ? breakerButtons(finding, breaker) : []),
      ),
    ),
    quota && quotaShown(quota),
    h("p.words", words, absent_keys.length > 0 && h("em", `. Not given: ${absent_keys.join(", ")}.`)),
  );
}

/**
 * @param {Explained} explained
 * @param {Question | null} asked
 */
function showExplanation(explained, asked) {
  explained.key_names.forEach(fieldOf);
  byId("more-keys").hidden = explained.key_names.length < MAX_KEY_NAMES;
  if (asked === null) {
    const advice =
      "Type a route and a caller's keys, or choose a key under Now or Rules. You will see each rule that the call meets, and what is left.";
    return show(byId("explanation"), h("div.card", emptyState("Why is a call refused?", advice)));
  }
  const direction = explained.is_inbound ? "An inbound" : "An outbound";
  show(
    byId("explanation"),
    h(`div.banner.${toneOf(explained.verdict)}`, h("p", ...headline(explained))),
    ...explained.notes.map((note) => h("p.banner.warn", note)),
    ...explained.rows.map((row) => findingCard(row, asked.keys)),
    h("p.quiet.note", `${direction} call of weight 1. The server's own checks, if it has any, are not asked.`),
  );
}

["resource", "origin"].forEach(fieldOf);
byId("question").addEventListener("submit", async (event) => {
  event.preventDefault();
  await askQuestion();
  byId("explanation").firstElementChild?.scrollIntoView({ block: "nearest" });
});
byId("question").addEventListener("reset", () => {
  question = null;
  show(byId("explanation"));
});
byId("new-key").addEventListener("change", () => {
  const input = typed("new-key", HTMLInputElement);
  if (input.value.trim()) fieldOf(input.value.trim()).input.focus();
  input.value = "";
});
