// Saves a picture of each view in target/screenshots: light and dark, on a desktop and on a phone.

import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT, startBrowser, startExample } from "./harness.js";

const server = await startExample(["--demo"]);
const browser = await startBrowser();
const page = await browser.newPage();
await page.goto(server.address.href);
// Until the charts are full, and the bank is failing again.
await sleep(68_000);

/** @param {string} view */
async function shoot(view) {
  for (const [device, size] of Object.entries({
    desktop: { width: 1200, height: 740 },
    phone: { width: 375, height: 740 },
  })) {
    for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
      await page.setViewportSize(size);
      await page.emulateMedia({ colorScheme });
      await page.screenshot({
        path: join(ROOT, `target/screenshots/${view}-${device}-${colorScheme}.png`),
        fullPage: true,
      });
    }
  }
}

await shoot("now");
await page.locator("#worst button").first().click();
await page.locator(".finding").first().waitFor();
await shoot("explain");
await page.getByRole("link", { name: "Rules" }).click();
await page.locator(".rule").first().waitFor();
await shoot("rules");
await page.getByRole("link", { name: "Edit" }).click();
await page.getByText("These are the rules in force").waitFor();
const text = await page.locator("#source").inputValue();
await page.locator("#source").fill(text.replace("100 a day", "200 a day").replace('"failures"', '"calls"'));
await page.locator(".change").first().waitFor();
await shoot("edit");
await browser.close();
await server.stop();
