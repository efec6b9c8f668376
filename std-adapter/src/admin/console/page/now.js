// The view of the last minute's traffic.

/** @type {TrafficQuery} */
const trafficQuery = { search: "", order: "notable", resource: null };

/** @type {[keyof Totals, string][]} */
const COLUMNS = [
  ["passed", "Passed"],
  ["refused", "Refused"],
  ["failed", "Failed"],
  ["response_us", "Time"],
  ["in_flight", "In flight"],
];

/**
 * The engine keeps no history of the calls in flight, so the page does: by second, and then by resource,
 * with `null` for all of them.
 * @type {Map<number, Map<string | null, number>>}
 */
const inFlight = new Map();

/** Draws the charts again, as they last were. */
let redrawCharts = () => {};

/**
 * @param {Traffic} traffic
 * @param {string | null} resource The one that its chart is of.
 */
function inFlightSeries({ unix_ms, in_flight, chart, rows }, resource) {
  const [last, seconds] = [Math.round(unix_ms / 1000), chart.passed.length];
  /** @type {Map<string | null, number>} */
  const gauges = new Map(rows.map((row) => [row.resource, row.totals.in_flight]));
  inFlight.set(last, gauges.set(null, in_flight).set(resource, chart.in_flight));
  for (const second of inFlight.keys()) {
    if (Math.abs(last - second) > seconds) inFlight.delete(second);
  }
  // Refreshes drift against the server's seconds, and so skip one now and then.
  return chart.passed.map((_, position) => {
    const second = last - seconds + 1 + position;
    return (inFlight.get(second) ?? inFlight.get(second - 1))?.get(resource) ?? null;
  });
}

/** @param {Partial<TrafficQuery>} change */
function changeTraffic(change) {
  Object.assign(trafficQuery, change);
  return refresh();
}

/**
 * @param {Traffic} traffic
 * @param {string | null} resource
 */
function showCharts(traffic, resource) {
  const { passed, refused, failed, response_us } = traffic.chart;
  const calls = [
    { name: "passed", tone: "passed", values: passed },
    { name: "refused", tone: "refused", values: refused },
    { name: "failed", tone: "failed", values: failed },
  ];
  const gauge = inFlightSeries(traffic, resource);
  const gaugeNote = (gauge[gauge.length >> 1] ?? null) === null ? "Recorded while this page is open" : "";
  const explain = () => explainCall([["resource", resource ?? ""]]);
  redrawCharts = () =>
    show(
      byId("charts"),
      h(
        "div.bar",
        resource === null ? h("h2", "All traffic") : h("h2", h("bdi.name", resource)),
        resource !== null && button("button", "explain", explain, "Explain a call"),
        resource !== null && button("button", "all", () => changeTraffic({ resource: null }), "All traffic"),
      ),
      h(
        "div.charts",
        chart("Calls a second", calls, count),
        chart("Response time", [{ name: "mean", tone: "plain", values: response_us }], duration),
        chart("In flight", [{ name: "at once", tone: "plain", values: gauge }], count, gaugeNote),
      ),
    );
  redrawCharts();
}

/** @param {ResourceRow} row */
function resourceRow({ resource, totals, trend: [passed, refused] }) {
  const isCharted = resource === trafficQuery.resource;
  const choose = async () => {
    await changeTraffic({ resource: isCharted ? null : resource });
    byId("charts").scrollIntoView({ block: "nearest" });
  };
  const name = button("button.link", resource, choose, h("bdi.name", resource || "(no name)"));
  const lines = [
    { name: "passed", tone: "passed", values: passed },
    { name: "refused", tone: "refused", values: refused },
  ];
  const cells = COLUMNS.map(([column]) => {
    const value = totals[column];
    return h(`td.${column}${value ? "" : ".nil"}`, column === "response_us" ? duration(value) : count(value ?? 0));
  });
  return h(
    isCharted ? "tr.chosen" : "tr",
    fill(h("th"), { scope: "row" }, [fill(name, { "aria-pressed": String(isCharted) }, [])]),
    h("td.trend", plot(lines, ceiling(lines))),
    ...cells,
  );
}

/** @param {Traffic} traffic */
function resourceTable({ resources, matches, rows }) {
  if (resources === 0) {
    const advice =
      "A resource appears here with its first call. Put a LimitLayer in front of your routes, or guard some work with engine.call, on the engine that this console was given.";
    return [emptyState("No calls in the last minute", advice)];
  }
  if (matches === 0) return [emptyState("No resource matches", "Only those with calls in the last minute are listed.")];
  const headings = COLUMNS.map(([order, title]) => {
    const isChosen = order === trafficQuery.order;
    const sort = button("button.link", [order], () => changeTraffic({ order: isChosen ? "notable" : order }), title);
    return fill(h(`th.${order}`), { scope: "col", "aria-sort": isChosen ? "descending" : null }, [sort]);
  });
  const order = trafficQuery.order === "notable" ? " The most refused come first, and then the busiest." : "";
  const part = rows.length < matches ? `${rows.length} of ` : "";
  return [
    h(
      "table",
      h("thead", h("tr", h("th", "Resource"), h("th.trend", "Trend"), ...headings)),
      h("tbody", ...rows.map(resourceRow)),
    ),
    h("p.quiet.note", `The last minute of ${part}${plural(matches, "resource")}.${order}`),
  ];
}

/**
 * @param {Hitter[]} hitters
 * @param {boolean} namesRule
 */
function ranking(hitters, namesRule) {
  /** @param {Hitter} hitter */
  const place = (hitter) =>
    h(
      "li",
      button(
        "button.hitter",
        [hitter.rule, hitter.keys],
        () => explainHitter(hitter),
        h("span", keysShown(hitter.keys), namesRule && h("small.quiet", `by ${hitter.rule} `)),
        h("b", count(hitter.count)),
      ),
    );
  return h("ol.ranking", ...hitters.map(place));
}

/**
 * @param {Traffic} traffic
 * @param {Hitter[]} worst
 * @param {TrafficQuery} query
 */
function showNow(traffic, worst, query) {
  showCharts(traffic, query.resource);
  show(byId("resources"), ...resourceTable(traffic));
  show(
    byId("worst"),
    h("h2", "Refused most"),
    worst.length > 0 && ranking(worst, true),
    worst.length > 0
      ? h("p.quiet.note", "In the last 5 to 10 minutes. Choose one to see why.")
      : emptyState("Nobody", "No key has been refused in the last five minutes."),
  );
}

followPointer(byId("charts"), () => redrawCharts());
byId("resource-search").addEventListener("input", () =>
  changeTraffic({ search: typed("resource-search", HTMLInputElement).value }),
);
