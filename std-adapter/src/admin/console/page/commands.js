// Commands: their buttons, the question before each, and the word after it.

/** @type {Record<CommandName, { label: string, effect: string, done: string }>} */
const COMMANDS = {
  reset: { label: "Reset", effect: "All that has been spent is forgiven.", done: "The quota is reset." },
  hold_open: {
    label: "Hold open",
    effect: "The breaker refuses every call until it is released.",
    done: "The breaker is held open.",
  },
  hold_closed: {
    label: "Hold closed",
    effect: "The breaker admits every call until it is released, however many fail.",
    done: "The breaker is held closed.",
  },
  release: { label: "Release", effect: "The breaker decides by itself again.", done: "The breaker is released." },
};

let takesCommands = false;
let toastTimer = 0;

/**
 * @param {string} text
 * @param {"good" | "bad"} tone
 */
function toast(text, tone) {
  show(byId("toast"), h(`p.banner.${tone}`, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show(byId("toast")), tone === "bad" ? 15_000 : 5_000);
}

/**
 * @param {string} label Of the button that agrees.
 * @param {string} question
 * @param {string} effect
 * @returns {Promise<boolean>}
 */
function confirmed(label, question, effect) {
  const dialog = typed("confirm", HTMLDialogElement);
  show(byId("confirm-title"), question);
  show(byId("confirm-text"), effect);
  show(byId("confirm-yes"), label);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** @param {Fault} fault */
function failureInWords({ status, message }) {
  return status === 0 ? "The server has not answered, so check whether it was done." : `Not done: ${message}.`;
}

/**
 * @param {CommandName} command
 * @param {Target} target
 * @param {Keys} allKeys With those that choose the limit.
 */
function commandButton(command, { rule, words, keys }, allKeys = keys) {
  const { label, effect, done } = COMMANDS[command];
  const send = async () => {
    const question = `${label} “${rule}” for ${keysInWords(keys) || "all callers"}?`;
    if (!(await confirmed(label, question, effect))) return;
    await ask("command", { command, rule, words, keys: allKeys }).then(
      () => toast(done, "good"),
      (error) => toast(failureInWords(Fault.of(error)), "bad"),
    );
    await refresh();
  };
  return takesCommands && button("button", [command, rule, keys], send, label);
}

/**
 * @param {Target} target
 * @param {Breaker} breaker
 */
function breakerButtons(target, { is_held }) {
  /** @type {CommandName[]} */
  const commands = is_held ? ["release"] : ["hold_open", "hold_closed"];
  return commands.map((command) => commandButton(command, target));
}
