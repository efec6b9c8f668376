// Charts of one value for each second of the last minute.

/** @typedef {{ name: string, tone: string, values: Series }} Line */

/** The position in each series that the pointer is over. @type {number | null} */
let pointedSecond = null;

/**
 * The least round number that no value exceeds. Its half is round too.
 * @param {Line[]} lines
 */
function ceiling(lines) {
  const most = Math.max(2, ...lines.flatMap((line) => line.values.map((value) => value ?? 0)));
  const unit = 10 ** Math.floor(Math.log10(most));
  return unit * ((unit > 1 ? [1, 2, 3, 4, 5, 6, 8] : [2, 4, 6, 8]).find((factor) => unit * factor >= most) ?? 10);
}

/**
 * Draws each run of known values as a line, with the area below it.
 * @param {Line[]} lines
 * @param {number} top The value at the upper edge.
 * @param {number | null} marked
 */
function plot(lines, top, marked = null) {
  const width = (lines[0]?.values.length ?? 2) - 1;
  const shapes = lines.flatMap(({ tone, values }) => {
    let [outline, area] = ["", ""];
    for (const [x, value] of values.entries()) {
      if (value === null) continue;
      const point = `${x},${(100 - (100 * value) / top).toFixed(1)}`;
      const [starts, ends] = [x - 1, x + 1].map((beside) => (values[beside] ?? null) === null);
      // The step of no length makes a lone value a dot.
      outline += starts ? `M${point}h0` : `L${point}`;
      area += `${starts ? `M${x},100` : ""}L${point}${ends ? "V100Z" : ""}`;
    }
    return [svg("path", { class: `area ${tone}`, d: area }), svg("path", { class: `line ${tone}`, d: outline })];
  });
  const frame = { viewBox: `0 0 ${width} 100`, preserveAspectRatio: "none", "aria-hidden": "true" };
  const grid = svg("path", { class: "grid", d: `M0,0H${width}M0,50H${width}M0,100H${width}` });
  return svg("svg", frame, grid, ...shapes, marked !== null && svg("path", { class: "mark", d: `M${marked},0V100` }));
}

/**
 * Its legend has the last second's values, or those under the pointer.
 * @param {string} title
 * @param {Line[]} lines
 * @param {(value: number) => string} format
 * @param {string} note Says why a part is empty.
 */
function chart(title, lines, format, note = "") {
  const [top, last] = [ceiling(lines), (lines[0]?.values.length ?? 1) - 1];
  const at = pointedSecond ?? last;
  const legend = lines.map(({ name, tone, values }) => {
    const value = values[at] ?? null;
    return h(`span.reading.${tone}`, h("b", value === null ? "–" : format(value)), ` ${name}`);
  });
  return h(
    "figure.card",
    h("figcaption", h("h3", title), h("div.legend", ...legend)),
    h(
      "div.chart",
      h("div.scale", ...[top, top / 2].map((value) => h("span", format(value))), h("span", "0")),
      h("div.plot", plot(lines, top, pointedSecond), h("span", note)),
      h("div.times", h("span", "a minute ago"), h("span", at === last ? "now" : `at ${last - at} s ago`)),
    ),
  );
}

/**
 * @param {HTMLElement} charts
 * @param {() => void} redraw
 */
function followPointer(charts, redraw) {
  /** @param {PointerEvent} event */
  const point = ({ type, target, clientX }) => {
    const drawing = type === "pointermove" && target instanceof Element && target.closest(".plot svg");
    let second = null;
    if (drawing instanceof SVGSVGElement) {
      const { left, width } = drawing.getBoundingClientRect();
      second = Math.round(Math.min(1, Math.max(0, (clientX - left) / width)) * drawing.viewBox.baseVal.width);
    }
    if (second !== pointedSecond) {
      pointedSecond = second;
      redraw();
    }
  };
  charts.addEventListener("pointermove", point);
  charts.addEventListener("pointerleave", point);
}
