// Signs in, opens the view that the address names, and keeps it current.

import { addonView } from "./addon.js";
import { Refusal, getCaller } from "./api.js";
import { clusterView } from "./cluster.js";
import { byId, draw, h } from "./dom.js";
import { fleetView } from "./fleet.js";
import { keepCurrent } from "./live.js";
import { currentEntry, forgetPlaces, placeOf, rememberPlace } from "./places.js";
import { postMortemView } from "./post-mortem.js";
import { reportView } from "./report.js";
import { currentRoute, fleetLink, takeToken } from "./route.js";
import { signInForm } from "./sign-in.js";
import { endSignOn, finishSignOn, isReturning } from "./sign-on.js";
import { offerSilencing } from "./silence-form.js";
import { showHub, showNotice, showRefusal, showWaiting } from "./status.js";
import { offerThemes } from "./theme.js";
import { acceptToken, currentToken, dropToken, offerToken } from "./token.js";
import { versionsView } from "./versions.js";

/** The page goes grey once an answer has taken this long. */
const OVERDUE_MS = 1500;
const main = byId("view");

/** @type {{ key: string, entry: number, view: View } | undefined} */
let open;
/** Ends all that is under way for the present address. */
let visit = new AbortController();
/** @type {() => void} */
let hurry = () => undefined;
/** The token whose role the page knows. @type {string | null} */
let identified = null;
let isSignedOn = false;

function navigate() {
  visit.abort();
  visit = new AbortController();
  const token = takeToken();
  if (token) offerToken(token);
  if (currentToken() === null) {
    askForToken("");
    return;
  }
  // A browser gives a host six connections, which the streams of hidden tabs would use up.
  if (document.hidden) {
    showHub("waiting");
    return;
  }
  const route = currentRoute();
  const view = enter(route);
  const { signal } = visit;
  hurry = keepCurrent(() => refresh(view, route, signal), view.events, signal);
  byId("sign-out").hidden = false;
}

/**
 * Shows the view of a route: as the reader left it, if they have been here.
 * @param {Route} route
 */
function enter(route) {
  const [key, entry] = [`${route.view}/${route.name}`, currentEntry()];
  const hasMoved = open?.entry !== entry;
  if (open && hasMoved) rememberPlace(open.entry, open.view);
  if (hasMoved) showNotice("");
  const place = hasMoved ? placeOf(entry) : undefined;
  // A change of filters alone keeps the view, and with it the focus.
  const view = place?.view ?? (open?.key === key ? open.view : viewOf(route));
  if (view !== open?.view) showView(view, route);
  open = { key, entry, view };
  if (place) showWaiting();
  place?.restore();
  return view;
}

/** @param {Route} route */
function viewOf(route) {
  return {
    fleet: () => fleetView(() => { hurry(); }, navigate),
    addons: () => addonView(route.name),
    clusters: () => clusterView(route.name),
    history: postMortemView,
    versions: versionsView,
    report: reportView,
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
  const place = { fleet: "", addons: `Addon ${route.name}`, clusters: `Cluster ${route.name}`, history: "Incidents", versions: "Versions", report: "Report" }[route.view];
  document.title = place ? `${route.name || place} · Vitals` : "Vitals";
  draw(byId("trail"), h("a", { href: fleetLink() }, "Fleet"), place && h("span", { "aria-current": "page" }, place));
}

/**
 * @param {View} view
 * @param {Route} route
 * @param {AbortSignal} signal
 */
async function refresh(view, route, signal) {
  const overdue = setTimeout(() => {
    if (!signal.aborted) showWaiting();
  }, OVERDUE_MS);
  try {
    await view.refresh(route, signal);
    if (signal.aborted) return;
    acceptToken();
    showHub("live");
    showRefusal("");
    await identify(signal);
  } catch (error) {
    if (!signal.aborted) showFailure(error);
  } finally {
    clearTimeout(overdue);
  }
}

/**
 * The style sheet shows only the controls that the role may use.
 * @param {AbortSignal} signal
 */
async function identify(signal) {
  if (identified === currentToken()) return;
  const { name, role } = await getCaller(signal);
  identified = currentToken();
  isSignedOn = name.startsWith("oidc:");
  document.body.dataset.role = role;
  byId("sign-out").title = `Signed in as ${name} (${role})`;
}

/** @param {unknown} error */
function showFailure(error) {
  if (!(error instanceof Refusal)) {
    showHub("lost", "It does not answer.");
  } else if (!error.isHubs) {
    showHub("lost", `Something in its place answers HTTP ${String(error.status)}.`);
  } else if (error.status === 401 || error.status === 403) {
    refuseToken(error.message);
  } else if (error.status === 429 || error.status >= 500) {
    showHub("lost", `It answers: ${error.message}.`);
  } else {
    showHub("live");
    showRefusal(error.message);
  }
}

/** @param {string} why */
function refuseToken(why) {
  dropToken();
  if (currentToken() === null) {
    askForToken(`The hub does not accept that token: ${why}.`);
    return;
  }
  navigate();
  showNotice(`The hub does not accept the token in that link: ${why}. You are still signed in as before.`);
}

/** @param {string} problem why the last token did not do, or empty */
function askForToken(problem) {
  visit.abort();
  showHub("unasked");
  showRefusal("");
  showNotice("");
  forgetPlaces();
  identified = null;
  delete document.body.dataset.role;
  byId("sign-out").hidden = true;
  draw(byId("trail"));
  if (!open && !problem && main.querySelector("form")) return;
  open = undefined;
  main.replaceChildren(
    signInForm(problem, (token) => {
      offerToken(token);
      navigate();
    }),
  );
  main.querySelector("input")?.focus();
}

offerThemes(byId("theme"));
offerSilencing(navigate);
byId("sign-out").addEventListener("click", () => {
  if (isSignedOn) endSignOn();
  acceptToken();
  dropToken();
  askForToken("");
});
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", navigate);
document.addEventListener("keydown", (event) => {
  const search = main.querySelector("input");
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !search) return;
  event.preventDefault();
  search.focus();
});
const returned = isReturning() ? await finishSignOn() : undefined;
if (returned && "token" in returned) offerToken(returned.token);
if (returned && "problem" in returned) askForToken(returned.problem);
else navigate();
