// The head of the fleet's view and of an addon's: how many clusters have each health.

import { h } from "./dom.js";
import { number, plural } from "./format.js";
import { HEALTHS, bar, healthyNow, needsAttention, onlyAwaited, tone, total, worst } from "./health.js";
import { fleetLink } from "./route.js";

/**
 * The fleet in one sentence.
 * @param {Fleet} fleet
 * @param {Notice[]} lingering alerts that still fire though their cause is gone
 */
export function headline(fleet, lingering) {
  const { counts, stale, awaited } = fleet;
  const all = total(counts);
  const ofAll = (/** @type {number} */ count) => `${number(count)} of ${plural(all, "cluster")}`;
  const troubled = HEALTHS.filter(needsAttention).reduce((sum, health) => sum + counts[health], 0) - awaited;
  if (all === 0) return "No clusters";
  if (troubled > 0) return `${ofAll(troubled)} ${troubled === 1 ? "needs" : "need"} attention`;
  if (awaited > 0) return `Waiting for the agents of ${ofAll(awaited)}`;
  if (stale > 0) return `${ofAll(stale)} ${stale === 1 ? "is" : "are"} stale`;
  if (lingering.length > 0) return `${plural(lingering.length, "alert")} ${lingering.length === 1 ? "is" : "are"} still firing`;
  if (counts.Healthy < all) return `${ofAll(counts.Healthy)} ${counts.Healthy === 1 ? "is" : "are"} healthy`;
  return all === 1 ? "The one cluster is healthy" : `All ${plural(all, "cluster")} are healthy`;
}

/**
 * @param {Fleet} fleet
 * @param {Notice[]} lingering
 * @param {string} title
 * @param {Child} note
 * @param {Filters} filters of the grid, which each count narrows
 */
export function overview(fleet, lingering, title, note, filters) {
  const health = worst(fleet.counts);
  const isDoubted = health === "Healthy" && (fleet.stale > 0 || lingering.length > 0);
  return [
    h("div", { class: "headline" },
      h("span", { class: "emblem marked", "aria-hidden": "true", ...tone(health, isDoubted, health === "Unknown" && onlyAwaited(fleet)) }),
      h("div", {}, h("h1", {}, title), h("p", { class: "quiet" }, note, fleet.stale > 0 && ` · ${plural(fleet.stale, "cluster")} stale`)),
    ),
    h("nav", { class: "counts", "aria-label": "Filter clusters by health" }, countLinks(fleet, filters)),
    bar(fleet, onlyAwaited(fleet)),
  ];
}

/**
 * A stale failure still counts as a failure, but a stale Healthy does not count as Healthy.
 * @param {Fleet} fleet
 * @param {Filters} filters
 */
function countLinks(fleet, filters) {
  const chosen = filters.health?.split(",") ?? [];
  const counts = { ...fleet.counts, Unknown: fleet.counts.Unknown - fleet.awaited, Healthy: healthyNow(fleet) };
  const onlyStale = filters.stale === "true";
  const ofHealths = HEALTHS.map((each) => {
    const health = HEALTHS.filter((other) => chosen.includes(other) !== (other === each)).join(",");
    return countLink(each, counts[each], tone(each), chosen.includes(each), { ...filters, health, stale: health === "Healthy" ? "false" : "" });
  });
  return [
    ofHealths,
    countLink("Stale", fleet.stale, tone("Healthy", true), onlyStale, { ...filters, health: "", stale: onlyStale ? "" : "true" }),
    fleet.awaited > 0 && countLink("Awaited", fleet.awaited, tone("Unknown", false, true), false, { ...filters, health: "Unknown", stale: "" }),
  ];
}

/**
 * @param {string} name
 * @param {number} count
 * @param {ReturnType<typeof tone>} look
 * @param {boolean} isChosen
 * @param {Filters} filters that it leads to
 */
function countLink(name, count, look, isChosen, filters) {
  return h("a", { class: count > 0 ? "count" : "count none", "data-key": name, href: fleetLink(filters), "aria-current": isChosen && "true", ...look },
    h("b", {}, number(count)),
    h("span", { class: "marked" }, name),
  );
}
