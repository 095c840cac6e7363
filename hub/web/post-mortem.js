// The fleet's incidents and past alerts, from which a post-mortem can be written.

import { getFleet } from "./api.js";
import { draw, h } from "./dom.js";
import { historyPanel } from "./history.js";
import { historyLink } from "./route.js";

/** @returns {View} */
export function postMortemView() {
  const head = h("div", { class: "line" });
  const past = historyPanel();
  return {
    element: h("div", { class: "detail answer" }, head, past.element),
    events: {},
    async refresh({ query }, signal) {
      // It gives the hub's clock, and shows sooner than the history that the hub is lost.
      await getFleet({ limit: 1 }, signal);
      draw(head, h("h1", {}, "Incidents"), query.addon && [`with ${query.addon}`, h("a", { href: historyLink({ since: query.since }) }, "Show all")]);
      past.showFleet(query.addon, { since: query.since ?? "7d", link: (since) => historyLink({ ...query, since }) }, signal);
    },
  };
}
