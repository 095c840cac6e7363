// What the page says of itself: whether the hub is heard, and what it refused.

import { byId, draw, h } from "./dom.js";
import { clock, hubTime } from "./format.js";
import { fleetLink } from "./route.js";

const PULSE = { waiting: "Waiting", live: "Live", lost: "Hub lost", unasked: "" };

/** @type {Date | undefined} */
let lastHeard;

/**
 * Unless the hub is live, the style sheet takes the green out of the page.
 * @param {keyof typeof PULSE} state
 */
export function showHub(state, why = "") {
  if (state === "live") lastHeard = new Date(hubTime());
  document.body.dataset.hub = state;
  draw(byId("pulse"), PULSE[state]);
  const banner = byId("lost");
  banner.hidden = state !== "lost";
  if (banner.hidden) return;
  const age = lastHeard ? `What you see is from ${clock(lastHeard)}, and may no longer be true.` : "";
  draw(banner, h("strong", {}, "This page has lost the hub."), ` ${why} ${age} Trying again.`);
}

/** Says that what is shown may be out of date, unless the page already says worse. */
export function showWaiting() {
  if (document.body.dataset.hub !== "lost") showHub("waiting");
}

/**
 * While the hub refuses the view, the style sheet hides what an earlier answer drew.
 * @param {string} message
 */
export function showRefusal(message) {
  const refusal = byId("refusal");
  refusal.hidden = !message;
  draw(refusal, message && [`The hub cannot show this: ${message}. `, h("a", { href: fleetLink() }, "Clear filters")]);
}

/**
 * Tells of something that failed once, until the reader moves on.
 * @param {string} message
 */
export function showNotice(message) {
  byId("notice").hidden = !message;
  draw(byId("notice"), message);
}
