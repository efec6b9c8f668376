// Numbers, times and keys, as people read them.

const WHOLE = new Intl.NumberFormat("en");
const SHORT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} number */
function count(number) {
  return (number < 1e6 ? WHOLE : SHORT).format(number);
}

/**
 * @param {number} number
 * @param {string} noun In the singular.
 */
function plural(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number | null} micros */
function duration(micros) {
  if (micros === null) return "–";
  if (micros < 1e3) return `${SHORT.format(micros)} µs`;
  if (micros < 1e6) return `${SHORT.format(micros / 1e3)} ms`;
  if (micros < 60e6) return `${SHORT.format(micros / 1e6)} s`;
  const seconds = Math.ceil(micros / 1e6);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  const minutes = Math.ceil(seconds / 60);
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${Math.round(minutes / 1440)} days`;
}

/** @param {Keys} keys */
function keysInWords(keys) {
  return keys.map(([name, value]) => (value ? `${name} ${JSON.stringify(value)}` : `no ${name}`)).join(" and ");
}

/** @param {Keys} keys */
function keysShown(keys) {
  /** @param {Keys[number]} key */
  const one = ([name, value]) =>
    h("span.key", h("span.quiet", value ? `${name} ` : `no ${name}`), h("bdi.name", value), " ");
  return h("span", ...keys.map(one));
}

/** @param {Breaker} breaker */
function breakerInWords({ state, is_held }) {
  return is_held ? `held ${state}` : state;
}

/** @param {Breaker} breaker */
function breakerBadge(breaker) {
  const tone = breaker.state !== "closed" ? "bad" : breaker.is_held ? "warn" : "good";
  return h(`span.badge.${tone}`, `Breaker ${breakerInWords(breaker)}`);
}

/**
 * @param {string} title
 * @param {string} advice
 */
function emptyState(title, advice) {
  return h("div.empty", h("strong", title), h("p.quiet", advice));
}
