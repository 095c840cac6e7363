// The fleet's view: its counts, its worst causes, the filters and the grid.

import { getExplanation, getFleet } from "./api.js";
import { causeCard } from "./causes.js";
import { draw, h, painted } from "./dom.js";
import { number, plural } from "./format.js";
import { Grid } from "./grid.js";
import { needsAttention, total, worst, worstFirst } from "./health.js";
import { headline, overview } from "./overview.js";
import { currentRoute, fleetLink, queryString } from "./route.js";

const WORST_CAUSES_SHOWN = 4;
const TYPING_MS = 250;

/**
 * @param {() => void} hurry asks for a refresh
 * @param {() => void} navigate follows an address that was replaced
 * @param {() => void} answered says that the grid is current, while the causes are still to come
 * @returns {View}
 */
export function fleetView(hurry, navigate, answered) {
  const head = h("section", { class: "overview answer" });
  const causes = h("section", { class: "causes answer", "aria-label": "The worst causes" });
  const search = h("input", { type: "search", name: "search", placeholder: "Find a cluster  ( / )", "aria-label": "Part of a cluster’s name" });
  const selector = h("input", { type: "search", name: "selector", placeholder: "Labels, such as env=prod,region in (eu,us)", "aria-label": "Label selector", spellcheck: "false" });
  const shown = h("p", { class: "quiet end answer" });
  const grid = new Grid(hurry);
  /** @type {string | undefined} */
  let filtered;

  /** @param {HTMLInputElement} input */
  function filterBy(input) {
    history.replaceState(null, "", fleetLink({ ...currentRoute().query, [input.name]: input.value.trim() }));
    navigate();
  }
  let typing = 0;
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => {
      if (search.isConnected) filterBy(search);
    }, TYPING_MS);
  });
  // Half a selector is seldom a valid one, so it waits for Enter.
  selector.addEventListener("change", () => {
    filterBy(selector);
  });
  selector.addEventListener("input", () => {
    if (!selector.value) filterBy(selector);
  });

  return {
    element: h("div", { class: "fleet" }, head, causes, h("div", { class: "filters", role: "search" }, search, selector, shown), grid.element),
    events: {},
    async refresh({ query }, signal) {
      const filters = { selector: query.selector, health: query.health, addon: query.addon, search: query.search };
      if (filtered !== queryString(filters)) {
        filtered = queryString(filters);
        grid.rewind();
        for (const input of [search, selector]) {
          if (input !== document.activeElement) input.value = query[input.name] ?? "";
        }
      }
      const rows = grid.wanted();
      const fleet = await getFleet({ ...filters, ...rows }, signal);
      const scope = [query.addon ?? plural(fleet.addons.length, "addon"), query.selector && ` · clusters with ${query.selector}`];
      answered();
      draw(head, overview(fleet, headline(fleet), scope, filters));
      draw(shown,
        filtered ? `${number(fleet.total)} of ${plural(total(fleet.counts), "cluster")} · ` : "Worst first",
        filtered && h("a", { href: fleetLink() }, "Clear filters"),
      );
      grid.show(fleet, rows.offset, filters);
      await painted();
      draw(causes, await worstCauses(fleet, { selector: query.selector }, signal));
    },
  };
}

/**
 * @param {Fleet} fleet
 * @param {Query} filters
 * @param {AbortSignal} signal
 */
async function worstCauses(fleet, filters, signal) {
  const addons = fleet.addons
    .map(({ name, counts }) => ({ name, health: worst(counts), count: counts[worst(counts)] }))
    .filter(({ health, count }) => count > 0 && needsAttention(health))
    .sort((a, b) => worstFirst(a, b) || b.count - a.count)
    .slice(0, WORST_CAUSES_SHOWN);
  const explanations = await Promise.all(addons.map(({ name }) => getExplanation(name, filters, signal)));
  return explanations
    .flatMap(({ addon, causes }) => causes.map((cause) => ({ addon, ...cause })))
    // A cluster that is not heard is no fault of each of its addons, and its row says so.
    .filter(({ health, reason }) => needsAttention(health) && !["ClusterUnreachable", "NeverReported"].includes(reason))
    .sort((a, b) => worstFirst(a, b) || b.count - a.count)
    .slice(0, WORST_CAUSES_SHOWN)
    .map((cause) => causeCard(cause.addon, cause, filters));
}
