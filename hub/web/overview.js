// The head of the fleet's view and of an addon's: how many clusters have each health.

import { h } from "./dom.js";
import { number, plural } from "./format.js";
import { HEALTHS, bar, needsAttention, tone, total, worst } from "./health.js";
import { fleetLink } from "./route.js";

/**
 * The fleet in one sentence.
 * @param {Fleet} fleet
 */
export function headline({ counts, stale }) {
  const all = total(counts);
  const ofAll = (/** @type {number} */ count) => `${number(count)} of ${plural(all, "cluster")}`;
  const troubled = HEALTHS.filter(needsAttention).reduce((sum, health) => sum + counts[health], 0);
  if (all === 0) return "No clusters";
  if (troubled > 0) return `${ofAll(troubled)} ${troubled === 1 ? "needs" : "need"} attention`;
  if (stale > 0) return `${ofAll(stale)} ${stale === 1 ? "is" : "are"} stale`;
  if (counts.Healthy < all) return `${ofAll(counts.Healthy)} ${counts.Healthy === 1 ? "is" : "are"} healthy`;
  return all === 1 ? "The one cluster is healthy" : `All ${plural(all, "cluster")} are healthy`;
}

/**
 * @param {Fleet} fleet
 * @param {string} title
 * @param {Child} note
 * @param {Record<string, string | undefined>} filters of the grid, which each count narrows to its health
 */
export function overview(fleet, title, note, filters) {
  const health = worst(fleet.counts);
  const chosen = filters.health?.split(",") ?? [];
  const counts = HEALTHS.map((each) => {
    const toggled = HEALTHS.filter((other) => chosen.includes(other) !== (other === each));
    const link = {
      class: fleet.counts[each] > 0 ? "count" : "count none",
      href: fleetLink({ ...filters, health: toggled.join(",") }),
      "aria-current": chosen.includes(each) && "true",
      ...tone(each, each === "Healthy" && fleet.stale > 0 && fleet.stale >= fleet.counts.Healthy),
    };
    return h("a", link, h("b", {}, number(fleet.counts[each])), h("span", { class: "marked" }, each));
  });
  return [
    h("div", { class: "headline" },
      h("span", { class: "emblem marked", role: "img", "aria-label": health, ...tone(health, health === "Healthy" && fleet.stale > 0) }),
      h("div", {}, h("h1", {}, title), h("p", { class: "quiet" }, note, fleet.stale > 0 && ` · ${plural(fleet.stale, "cluster")} stale`)),
    ),
    h("nav", { class: "counts", "aria-label": "Filter clusters by health" }, counts),
    bar(fleet.counts, fleet.stale),
  ];
}
