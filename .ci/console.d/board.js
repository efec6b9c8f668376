// Has a real Prometheus scrape the example server, and asks it each query of the Grafana board.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, check, eventually, folder, start, startExample } from "./harness.js";

/** @param {string} path */
const read = (path) => readFileSync(join(ROOT, path), "utf8");

// With a fleet rule, since the board has a panel for those.
const socket = join(folder, "redis.sock");
const redis = start("redis-server", ["--port", "0", "--unixsocket", socket, "--dir", folder, "--save", ""]);
await redis.says(/ready to accept connections/i);
const fleetRule = '[[rule]]\nresource = "/pay"\nfleet_rate = "1000/s"\nlocal_limit = 100\n';
writeFileSync(join(folder, "rules.toml"), read("std-adapter/examples/server/rules.toml") + fleetRule);
const server = await startExample(["--demo", `--fleet=redis+unix://${socket}`]);

// JSON is YAML too.
const settings = {
  global: { scrape_interval: "1s", evaluation_interval: "1s" },
  rule_files: [join(ROOT, "docs/monitoring/alerts.yml")],
  scrape_configs: [{ job_name: "example", static_configs: [{ targets: [new URL(server.api).host] }] }],
};
writeFileSync(join(folder, "prometheus.yml"), JSON.stringify(settings));
const prometheus = start("prometheus", [
  `--config.file=${join(folder, "prometheus.yml")}`,
  `--storage.tsdb.path=${join(folder, "series")}`,
  "--web.listen-address=127.0.0.1:0",
]);
const address = await prometheus.says(/"Listening on".* address=(127\.0\.0\.1:\d+)/);
await prometheus.says(/ready to receive web requests/);

/** Waits until a query gives a number. Its variables are set to "All". @param {string} expression */
function hasData(expression) {
  const query = expression.replaceAll("$__rate_interval", "1m").replace(/\$(job|instance|resource)/g, ".*");
  return eventually(`${query} had data`, async () => {
    const answer = await (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json();
    assert.equal(answer.status, "success", answer.error);
    /** @type {{ value: [number, string] }[]} */
    const series = answer.data.result;
    return series.some(({ value }) => Number.isFinite(Number(value[1])));
  });
}

const board = JSON.parse(read("docs/monitoring/grafana.json"));
for (const { title, targets } of board.panels) {
  for (const { refId, expr } of targets) await check(`query ${refId} of "${title}" has data`, () => hasData(expr));
}
for (const { name, type, query } of board.templating.list) {
  if (type !== "query") continue;
  const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(query) ?? [];
  await check(`the variable ${name} has values`, () =>
    hasData(
      `label_replace(${series}, "has", "it", "${label}", ".+") * on (has) group_left label_replace(vector(1), "has", "it", "", "")`,
    ),
  );
}

await check("without Redis, the console says that the fleet has fallen back", async () => {
  const trouble = async () => (await (await server.ask("refresh", {})).json()).alerts.fleet;
  assert.equal(await trouble(), null);
  await redis.stop();
  assert.match(await eventually("the fleet fell back", trouble), /fallen back to local limits/);
});
for (const alert of ["LeapstatBreakerOpen", "LeapstatRuleMeetsNoCall", "LeapstatFleetLocal"]) {
  await check(`the example's own series raise ${alert}`, () => hasData(`ALERTS{alertname="${alert}"}`));
}
await Promise.all([prometheus.stop(), server.stop()]);
