// Uses the example server's console in Chromium, as someone on call would.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { check, folder, startBrowser, startExample } from "./harness.js";

const HOSTILE = `<img src=x onerror="window.hacked=1">'</script>`;
const RULE_FILE = join(folder, "rules.toml");

let server = await startExample(["--demo"]);
const browser = await startBrowser();
const page = await browser.newPage();
page.setDefaultTimeout(60_000);

/** @type {string[]} */
const mishaps = [];
page.on("pageerror", (error) => mishaps.push(error.message));
page.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && mishaps.push(line.text()));
page.on("request", (request) => new URL(request.url()).origin !== server.address.origin && mishaps.push(request.url()));

/** @type {(selector: string, text: string | RegExp) => import("playwright-core").Locator} */
const part = (selector, text) => page.locator(selector, { hasText: text }).first();
/** @type {(selector: string, text: string | RegExp) => Promise<void>} */
const sees = (selector, text) => part(selector, text).waitFor();
/** @type {(name: string) => import("playwright-core").Locator} */
const card = (name) => page.locator("article:visible", { has: page.getByRole("heading", { name, exact: true }) });
/** @type {(view: string) => Promise<void>} */
const open = (view) => page.getByRole("link", { name: view }).click();
/** @type {(path: string, tenant?: string) => Promise<number>} */
const status = async (path, tenant = "") =>
  (await fetch(server.api + path, { headers: { "x-tenant": tenant } })).status;
const rulesOnDisk = () => readFileSync(RULE_FILE, "utf8");
const editor = page.getByRole("textbox", { name: "Rules as TOML" });

/**
 * Presses a command's button and agrees, by keyboard.
 * @param {import("playwright-core").Locator} within
 * @param {string} name
 */
async function command(within, name) {
  await within.getByRole("button", { name, exact: true, disabled: false }).press("Enter");
  await sees("dialog[open]", name);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
}

/** @param {Record<string, string>} keys By the labels of their fields. */
async function explain(keys) {
  await open("Explain");
  await page.getByRole("button", { name: "Clear" }).click();
  for (const [label, value] of Object.entries(keys)) await page.getByLabel(label, { exact: true }).fill(value);
  await page.keyboard.press("Enter");
}

await check("without the token there is only a form", async () => {
  await page.goto(server.address.origin);
  await page.getByLabel("Token").fill("not the right token");
  await page.keyboard.press("Enter");
  await sees("#login", "does not accept");
  assert.doesNotMatch(await page.content(), /t666|bank/);
  for (const name of ["refresh", "source", "command", "apply"])
    assert.equal((await server.ask(name, {}, {})).status, 401);
});

await check("the printed address signs in, and the token leaves the address bar", async () => {
  await page.goto(server.address.href);
  await sees("#pulse", "Live");
  assert.ok(!page.url().includes(server.token));
});

await check("the failing dependency has a banner", () => sees("#alerts", "The breaker “bank” is open"));

await check("resources are listed, searched and charted", async () => {
  await sees("tbody tr:first-child", "/users/{id}");
  await page.getByLabel("Search resources").fill("LOGIN");
  await part("tbody tr:only-child button", "/login").click();
  await sees("#charts h2", "/login");
  await sees("#charts figure", /Response time\s*\d+ ms/);
  await page.getByLabel("Search resources").fill("");
});

await check("the flooder comes first, and one key press explains its refusal", async () => {
  await sees("#worst li:first-child", "t666");
  await part("#worst button", /t666.*by day/).press("Enter");
  await sees("#explanation", "would be refused by “day”");
  await card("day").getByText("0 of 100 left, and more in").waitFor();
  assert.equal(await page.getByLabel("plan").inputValue(), "free");
});

await check("a reset lets it in again, and is traced", async () => {
  await command(card("day"), "Reset");
  await sees("#toast", "The quota is reset");
  await card("day")
    .getByText(/[1-9]\d* of 100 left/)
    .waitFor();
  await server.says(/console command done command="reset" subject=\("day", .*"t666"/);
});

await check("rules say what they did, and to whom", async () => {
  await open("Rules");
  await card("second")
    .getByText(/Used most, roughly\s*tenant t\d+/)
    .waitFor();
  await card("smaller-free-day")
    .getByText(/Would refuse most\s*tenant t666/)
    .waitFor();
  await card("tenants-only").getByText("It has met no call").waitFor();
});

await check("a breaker is held and released", async () => {
  await command(card("bank"), "Hold closed");
  await sees("#alerts", "is held closed");
  assert.notEqual(await status("/pay"), 503);
  await command(page.locator("#alerts"), "Release");
  await command(card("bank"), "Hold open");
  await sees("#alerts", "is held open");
  assert.equal(await status("/pay"), 503);
});

const shipped = rulesOnDisk();
const edited = shipped.replace('"100 a day"', '"3 a day"');

await check("a bad edit is shown at its line, and cannot be applied", async () => {
  await open("Edit");
  await editor.fill(shipped.replace('"100 a day"', '"100 a dya"'));
  const line = shipped.split("\n").indexOf('rate = "100 a day"') + 1;
  await sees("#preview", `Line ${line}:`);
  await sees("#gutter mark", String(line));
  assert.ok(await page.locator("#apply").isDisabled());
  assert.equal(rulesOnDisk(), shipped);
});

await check("an edit does not overwrite a newer one", async () => {
  await editor.fill(edited);
  writeFileSync(RULE_FILE, `${shipped}# A colleague's note.\n`.replaceAll("\n", "\r\n"));
  await command(page.locator("#view-edit"), "Apply");
  await sees("#preview", "Someone else has changed the rules");
  assert.match(rulesOnDisk(), /colleague/);
  await page.getByRole("button", { name: "Start again" }).click();
  await sees("#preview", "These are the rules in force");
  assert.equal(await page.locator("#discarded-text").textContent(), edited);
});

const hostileRule = `[[rule]]\nname = ${JSON.stringify(HOSTILE)}\ninbound = true\nper = "query:q"\nmissing = "skip"\nrate = "1 a day"\n`;

await check("a good edit is previewed, saved with the file's line endings, and enforced", async () => {
  await editor.fill(edited + hostileRule);
  await sees(".change", /day\s*Changed\s*keeps its counts.*100.*3/);
  await sees(".change", `${HOSTILE}Added`);
  await command(page.locator("#view-edit"), "Apply");
  await sees("#toast", "saved and in force");
  assert.equal(rulesOnDisk(), (edited + hostileRule).replaceAll("\n", "\r\n"));
  for (const expected of [200, 200, 200, 429]) assert.equal(await status("/users/1", "t300"), expected);
});

await check("hostile names stay text, and their keys can be explained and reset", async () => {
  const path = `/orders/1?q=${encodeURIComponent(`${HOSTILE}\n\u202e`)}`;
  for (const expected of [200, 429]) assert.equal(await status(path, "t302"), expected);
  await open("Rules");
  await card(HOSTILE)
    .getByRole("button", { name: `${HOSTILE}\\u{a}\\u{202e}` })
    .first()
    .click();
  await sees("#explanation", `refused by “${HOSTILE}”`);
  await command(card(HOSTILE), "Reset");
  await sees("#explanation", "This call would pass");
  assert.equal(await status(path, "t302"), 200);
  await explain({ "Route or resource": HOSTILE });
  await sees("#explanation", "Check its spelling");
  assert.equal(await page.locator("img").count(), 0);
});

await check("a hostile resource, full tables and no traffic are shown, from altered answers", async () => {
  /** @type {(state: any) => void} */
  let alter = (state) => {
    Object.assign(state.alerts, { key_overflow: 1, resource_overflow: 1 });
    if (state.traffic) state.traffic.rows[0].resource = HOSTILE.repeat(5);
  };
  await page.route(/api=refresh/, async (route) => {
    const json = await (await route.fetch()).json();
    alter(json);
    await route.fulfill({ json });
  });
  await open("Now");
  await sees("tbody", HOSTILE);
  await sees("#alerts", /table of keys is full.*table of resources is full/);
  assert.ok(await page.evaluate("!window.hacked && !document.querySelector('img')"));
  alter = (state) => Object.assign(state.traffic ?? {}, { resources: 0, matches: 0, rows: [] });
  await sees("#resources", "No calls in the last minute");
  await page.unrouteAll({ behavior: "wait" });
});

await check("no view is wider than a phone", async () => {
  await page.setViewportSize({ width: 360, height: 740 });
  for (const [view, sign] of Object.entries({
    Now: "tbody tr",
    Rules: ".rule",
    Explain: ".finding, #explanation .banner",
    Edit: "#preview p",
  })) {
    await open(view);
    await page.locator(sign).first().waitFor();
    assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 360, view);
  }
});

await check("another origin's page can neither read nor command it, even with the token", async () => {
  const foreign = createServer((_, response) => response.setHeader("content-type", "text/html").end("<body>"));
  await once(foreign.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (foreign.address()).port}`;
  const [other, release] = [await browser.newPage(), { command: "release", rule: "bank" }];
  await other.goto(origin);
  const attempts = await other.evaluate(
    async ([target, token, body]) => {
      const request = { method: "POST", headers: { authorization: `Bearer ${token}` }, body };
      const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { src: target }));
      await new Promise((resolve) => frame.addEventListener("load", resolve));
      const all = await Promise.allSettled([
        fetch(`${target}/?api=refresh`, { ...request, body: "{}" }).then((it) => it.json()),
        fetch(`${target}/?api=command`, request).then((it) => it.json()),
        fetch(`${target}/?api=command`, { ...request, mode: "no-cors" }).then((it) => it.json()),
      ]);
      return all.map((it) => it.status);
    },
    [server.address.origin, server.token, JSON.stringify(release)],
  );
  assert.deepEqual(attempts, ["rejected", "rejected", "rejected"]);
  assert.equal(await other.frames()[1]?.locator("#login").count(), 0);
  assert.equal((await server.ask("command", release, { authorization: `Bearer ${server.token}`, origin })).status, 403);
  assert.ok((await (await server.ask("refresh", {})).json()).alerts.breakers[0].breaker.is_held);
  await other.close();
  foreign.close().closeAllConnections();
});

await check("the page says that its data is stale while the server is down", async () => {
  await open("Now");
  // Spent just before the stop, so that only the last save can have it.
  assert.equal(await status("/users/1", "t303"), 200);
  await server.stop();
  await sees("#stale", "This data is stale");
});

await check("after a restart it goes on, with the edit, the counts and the held breaker", async () => {
  server = await startExample([], server.address.port);
  await sees("#pulse", "Live");
  await sees("#alerts", "is held open");
  await explain({ "Route or resource": "/users/7", tenant: "t303" });
  await card("day").getByText("2 of 3 left").waitFor();
  assert.equal(await status("/users/1", "t300"), 429);
});

await check("the page had no error, and asked only its own origin", async () => assert.deepEqual(mishaps, []));
await browser.close();
await server.stop();
