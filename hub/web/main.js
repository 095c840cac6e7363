// Signs in, opens the view that the address names, and says whether the hub is heard.

import { addonView } from "./addon.js";
import { Refusal, forgetToken, hasToken, keepToken } from "./api.js";
import { clusterView } from "./cluster.js";
import { byId, draw, h } from "./dom.js";
import { fleetView } from "./fleet.js";
import { clock } from "./format.js";
import { keepCurrent } from "./live.js";
import { currentRoute, fleetLink, takeToken } from "./route.js";
import { signInForm } from "./sign-in.js";
import { offerThemes } from "./theme.js";

const PULSE = { waiting: "Connecting", live: "Live", lost: "Hub lost", unasked: "" };
const main = byId("view");

/** @type {{ key: string, view: View } | undefined} */
let open;
/** Ends all that is under way for the present address. */
let visit = new AbortController();
/** @type {() => void} */
let hurry = () => undefined;
/** @type {Date | undefined} */
let lastHeard;

function navigate() {
  visit.abort();
  visit = new AbortController();
  const token = takeToken();
  if (token) keepToken(token);
  if (!hasToken()) {
    askForToken("");
    return;
  }
  // A browser gives a host six connections, which the streams of hidden tabs would use up.
  if (document.hidden) {
    showHub("waiting");
    return;
  }
  const route = currentRoute();
  // A change of filters alone keeps the view, and with it the focus.
  const key = `${route.view}/${route.name}`;
  const kept = open?.key === key ? open.view : undefined;
  const view = kept ?? viewOf(route);
  const { signal } = visit;
  // It asks first, so that the hub works while the browser lays the view out.
  hurry = keepCurrent(() => refresh(view, route, signal), view.events, signal);
  byId("sign-out").hidden = false;
  open = { key, view };
  if (!kept) showView(view, route);
}

/** @param {Route} route */
function viewOf(route) {
  const answered = () => {
    if (document.body.dataset.hub === "waiting") showHub("live");
  };
  return {
    fleet: () => fleetView(() => { hurry(); }, navigate, answered),
    addons: () => addonView(route.name),
    clusters: () => clusterView(route.name),
  }[route.view]();
}

/**
 * @param {View} view
 * @param {Route} route
 */
function showView(view, route) {
  main.replaceChildren(view.element);
  main.scrollTo(0, 0);
  main.focus();
  showRefusal("");
  document.title = route.name ? `${route.name} · Vitals` : "Vitals";
  const place = `${route.view === "addons" ? "Addon" : "Cluster"} ${route.name}`;
  draw(byId("trail"), h("a", { href: fleetLink() }, "Fleet"), route.name && h("span", { "aria-current": "page" }, place));
}

/**
 * @param {View} view
 * @param {Route} route
 * @param {AbortSignal} signal
 */
async function refresh(view, route, signal) {
  try {
    await view.refresh(route, signal);
    if (signal.aborted) return;
    lastHeard = new Date();
    showHub("live");
    showRefusal("");
  } catch (error) {
    if (!signal.aborted) showFailure(error);
  }
}

/** @param {unknown} error */
function showFailure(error) {
  if (!(error instanceof Refusal)) {
    showHub("lost", "It does not answer.");
  } else if (error.status === 401) {
    signOut("The hub does not accept that token.");
  } else if (error.status === 429 || error.status >= 500) {
    showHub("lost", `It answers: ${error.message}.`);
  } else {
    showHub("live");
    showRefusal(error.message);
  }
}

/**
 * Unless the hub is live, the style sheet takes the green out of the page.
 * @param {keyof typeof PULSE} state
 */
function showHub(state, why = "") {
  document.body.dataset.hub = state;
  draw(byId("pulse"), PULSE[state]);
  const warning = byId("lost");
  warning.hidden = state !== "lost";
  const age = lastHeard ? `What you see is from ${clock(lastHeard)}, and may no longer be true.` : "";
  draw(warning, state === "lost" && [h("strong", {}, "This page has lost the hub."), ` ${why} ${age} Trying again.`]);
}

/**
 * While the hub refuses the view, the style sheet hides what an earlier answer drew.
 * @param {string} message
 */
function showRefusal(message) {
  const refusal = byId("refusal");
  refusal.hidden = !message;
  draw(refusal, message);
}

/** @param {string} problem */
function signOut(problem) {
  visit.abort();
  forgetToken();
  askForToken(problem);
}

/** @param {string} problem */
function askForToken(problem) {
  showHub("unasked");
  showRefusal("");
  byId("sign-out").hidden = true;
  draw(byId("trail"));
  if (!open && !problem && main.querySelector("form")) return;
  open = undefined;
  main.replaceChildren(
    signInForm(problem, (token) => {
      keepToken(token);
      navigate();
    }),
  );
  main.querySelector("input")?.focus();
}

offerThemes(byId("theme"));
byId("sign-out").addEventListener("click", () => {
  signOut("");
});
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", navigate);
document.addEventListener("keydown", (event) => {
  const search = main.querySelector("input");
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !search) return;
  event.preventDefault();
  search.focus();
});
navigate();
