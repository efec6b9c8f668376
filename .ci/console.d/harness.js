// Starts the programs that the checks need, on loopback, and ends them on exit.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

export const ROOT = join(new URL(".", import.meta.url).pathname, "../..");
export const folder = mkdtempSync(join(tmpdir(), "leapstat-"));

/** @type {import("node:child_process").ChildProcess[]} */
const children = [];
process.on("exit", () => {
  children.forEach((child) => child.kill("SIGKILL"));
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/**
 * The first answer of `find` that is not false. The limit only keeps a failure from hanging.
 * @template T
 * @param {string} what
 * @param {() => T | Promise<T>} find
 */
export async function eventually(what, find) {
  for (let attempt = 0; attempt < 600; attempt++) {
    const found = await find();
    if (found) return found;
    await sleep(100);
  }
  throw new Error(`it never happened that ${what}`);
}

/**
 * @param {string} claim
 * @param {() => Promise<unknown>} work
 */
export async function check(claim, work) {
  process.stdout.write(`test ${claim} ... `);
  await work();
  console.log("ok");
}

/**
 * @param {string} program
 * @param {string[]} options
 */
export function start(program, options) {
  const child = spawn(program, options, { env: { ...process.env, NO_COLOR: "1" } });
  const exited = once(child, "exit");
  children.push(child);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  return {
    /** Waits until it prints this, and gives the first group. @param {RegExp} pattern */
    async says(pattern) {
      const find = () => {
        const found = pattern.exec(output);
        if (!found && child.exitCode !== null) throw new Error(`${program} has ended:\n${output}`);
        return found;
      };
      return (await eventually(`${program} printed ${pattern}`, find))[1] ?? "";
    },
    async stop() {
      child.kill("SIGTERM");
      await exited;
    },
  };
}

/**
 * The example server, whose path is this script's first argument.
 * @param {string[]} options
 */
export async function startExample(options, consolePort = "0") {
  const server = start(process.argv[2] ?? "", [
    "--port=0",
    `--console-port=${consolePort}`,
    `--folder=${folder}`,
    ...options,
  ]);
  const address = new URL(await server.says(/console is on (\S+)\n/));
  const token = address.hash.replace("#token=", "");
  /**
   * Makes a call of the console, as a script would.
   * @param {string} name
   * @param {unknown} body
   * @param {Record<string, string>} headers
   */
  const ask = (name, body, headers = { authorization: `Bearer ${token}` }) =>
    fetch(`${address.origin}/?api=${name}`, { method: "POST", headers, body: JSON.stringify(body) });
  return { ...server, address, token, ask, api: await server.says(/API is on (\S+)\n/) };
}

/** Set CHROMIUM if it is not on the path under that name. */
export function startBrowser() {
  const onPath = () => execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const quiet = ["background-networking", "component-update", "gpu", "quic", "sync"];
  return chromium.launch({
    executablePath: process.env["CHROMIUM"] ?? onPath(),
    args: ["--no-first-run", ...quiet.map((what) => `--disable-${what}`)],
  });
}
