// Chooses the view, refreshes it each second, and says when that fails.

const VIEWS = ["now", "rules", "explain", "edit"];
const STALE_AFTER_MS = 3_500;

/** When the data on show arrived. @type {number | null} */
let refreshedAt = null;
/** Why the last refresh has failed. @type {string | null} */
let trouble = null;
let isPaused = false;
/** Refreshes are numbered, so that a slow answer cannot replace a later one. */
let lastAsked = 0;
let lastAnswered = 0;
let needsSource = false;

function currentView() {
  return token.get() === null ? null : (VIEWS.find((view) => location.hash === `#${view}`) ?? "now");
}

function showView() {
  const current = currentView();
  for (const view of VIEWS) byId(`view-${view}`).hidden = view !== current;
  for (const id of ["tabs", "session", "alerts", "stale"]) byId(id).hidden = current === null;
  for (const link of byId("tabs").querySelectorAll("a")) link.ariaCurrent = link.hash === `#${current}` ? "page" : null;
  byId("login").hidden = current !== null;
  if (current === null) byId("token").focus();
  needsSource = current === "edit" && !isEdited();
  if (needsSource) editor.readOnly = true;
}

function showFreshness() {
  const isLate = refreshedAt !== null && Date.now() - refreshedAt > STALE_AFTER_MS;
  const isStale = trouble !== null || (isLate && !isPaused);
  const since = refreshedAt === null ? "" : new Date(refreshedAt).toLocaleTimeString();
  const title = since ? `This data is stale: it is from ${since}.` : "There is no data yet.";
  document.body.classList.toggle("stale", isStale);
  show(
    byId("stale"),
    isStale &&
      h("p.banner.warn", h("span", h("strong", title), ` Still trying, but ${trouble ?? "the server is slow"}.`)),
  );
  show(
    byId("pulse"),
    isStale
      ? h("span.badge.warn", "Stale")
      : isPaused
        ? h("span.badge.warn", `Paused at ${since}`)
        : h("span.badge.good", "Live"),
  );
  show(byId("pause"), isPaused ? "Resume" : "Pause");
}

async function refresh() {
  const [view, number, asked, traffic] = [currentView(), ++lastAsked, question, { ...trafficQuery }];
  if (view === null) return;
  const answers = await Promise.all([
    ask("refresh", view === "now" ? { traffic } : view === "rules" ? { rules: ruleQuery } : {}),
    view === "explain" ? ask("explain", asked ?? { keys: [], inbound: null }).catch(Fault.of) : null,
  ]).catch(Fault.of);
  if (number < lastAnswered) return;
  lastAnswered = number;

  if (answers instanceof Fault) {
    trouble = answers.message;
    if (answers.status === 401) signOut();
    return showFreshness();
  }
  const [state, explained] = answers;
  [refreshedAt, trouble, takesCommands] = [Date.now(), null, state.takes_commands];
  byId("read-only").hidden = takesCommands;
  showFreshness();
  showAlerts(state.alerts);
  if (state.traffic) showNow(state.traffic, state.most_refused ?? [], traffic);
  if (state.rules) showRules(state.rules);
  if (explained instanceof Fault) show(byId("explanation"), h("p.banner.bad", `No answer: ${explained.message}.`));
  else if (explained && asked === question) showExplanation(explained, asked);
  if (needsSource) {
    needsSource = false;
    await loadSource();
  }
}

function signOut() {
  token.forget();
  show(byId("login-fault"), "The server does not accept that token.");
  showView();
}

/** A token can come after `#token=`, as a browser sends that part of an address to no server. */
function followAddress() {
  const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (given !== null) {
    token.set(given);
    history.replaceState(null, "", "#now");
  }
  showView();
  return refresh();
}

async function keepRefreshing() {
  const started = Date.now();
  try {
    if (!isPaused && !document.hidden) await refresh();
  } finally {
    setTimeout(keepRefreshing, 1000 - (Date.now() - started));
  }
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  const input = typed("token", HTMLInputElement);
  token.set(input.value);
  input.value = "";
  return followAddress();
});
byId("pause").addEventListener("click", () => {
  isPaused = !isPaused;
  return isPaused ? showFreshness() : refresh();
});
addEventListener("hashchange", followAddress);
document.addEventListener("visibilitychange", () => !document.hidden && !isPaused && refresh());

followAddress();
setTimeout(keepRefreshing, 1000);
setInterval(showFreshness, 1000);
