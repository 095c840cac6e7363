// An addon's view: why it fails, which versions run, where it runs, and its past.

import { getExplanation, getFleet } from "./api.js";
import { causeInFull } from "./causes.js";
import { draw, h } from "./dom.js";
import { number, plural } from "./format.js";
import { bar, inWords, tone, total } from "./health.js";
import { historyPanel } from "./history.js";
import { headline, overview } from "./overview.js";
import { addonLink, clusterLink, fleetLink } from "./route.js";
import { countedWarning } from "./warnings.js";

const CLUSTERS_SHOWN = 36;
const CAUSES_SHOWN = 20;
const VERSIONS_SHOWN = 30;

/**
 * @param {string} addon
 * @returns {View}
 */
export function addonView(addon) {
  const head = h("section", { class: "overview" });
  const causes = h("section", { class: "stack" });
  const spread = h("div", { class: "stack" });
  const past = historyPanel();
  return {
    element: h("div", { class: "detail answer" }, head, h("div", { class: "halves" }, causes, spread), past.element),
    events: { addon },
    async refresh({ query }, signal) {
      const filters = { selector: query.selector };
      const [explanation, fleet] = await Promise.all([
        getExplanation(addon, filters, signal),
        getFleet({ ...filters, addon, limit: CLUSTERS_SHOWN }, signal),
      ]);
      const { owner, runbook } = explanation;
      const note = [
        headline(fleet),
        query.selector && [` · with ${query.selector} (`, h("a", { href: addonLink(addon) }, "show all"), ")"],
        owner && [" · owner ", h("b", {}, owner)],
        runbook && [" · ", runbookLink(runbook)],
      ];
      draw(head, overview(fleet, addon, note, { ...filters, addon }));
      const warnings = fleet.addons[0]?.warnings;
      draw(causes,
        h("h2", {}, "Causes"), causeList(explanation, filters),
        warnings && [h("h2", {}, "Warnings"), h("div", { class: "card stack" }, warnings.map(countedWarning))],
      );
      draw(spread, h("h2", {}, "Versions"), versions(explanation.versions, fleet), h("h2", {}, "Clusters"), clusters(addon, fleet, filters));
      past.refresh({ addon, since: query.since, link: (since) => addonLink(addon, { ...query, since }) }, signal);
    },
  };
}

/** @param {string} runbook */
function runbookLink(runbook) {
  if (!/^https?:\/\//i.test(runbook)) return `runbook: ${runbook}`;
  return h("a", { class: "runbook", href: runbook, rel: "noreferrer", target: "_blank" }, "Runbook");
}

/**
 * @param {Explanation} explanation
 * @param {Query} filters
 */
function causeList({ addon, causes }, filters) {
  if (causes.length === 0) return h("p", { class: "card quiet" }, "No cluster reports a fault.");
  return [
    causes.slice(0, CAUSES_SHOWN).map((cause) => causeInFull(addon, cause, filters)),
    causes.length > CAUSES_SHOWN && h("p", { class: "quiet" }, `And ${plural(causes.length - CAUSES_SHOWN, "lesser cause")}.`),
  ];
}

/**
 * @param {Version[]} all
 * @param {Fleet} fleet
 */
function versions(all, fleet) {
  if (all.length === 0) return h("p", { class: "card quiet" }, "No images are reported.");
  const most = all.reduce((largest, { counts }) => Math.max(largest, total(counts)), 1);
  return h("div", { class: "card versions" },
    all.slice(0, VERSIONS_SHOWN).map(({ image, counts }) =>
      h("div", { "--share": total(counts) / most },
        h("div", { class: "line" }, h("code", {}, image), h("span", { class: "quiet end" }, inWords(counts))),
        bar(counts, fleet.stale),
      ),
    ),
    all.length > VERSIONS_SHOWN && h("p", { class: "quiet" }, `And ${plural(all.length - VERSIONS_SHOWN, "more image")}.`),
  );
}

/**
 * @param {string} addon
 * @param {Fleet} fleet with that addon's column alone
 * @param {Query} filters
 */
function clusters(addon, fleet, filters) {
  const others = fleet.total - fleet.clusters.length;
  return h("p", { class: "card tags" },
    fleet.total === 0 && h("span", { class: "quiet" }, "It applies to no cluster."),
    fleet.clusters.map(({ name, cells: [cell] }) =>
      cell && h("a", { class: "badge marked", href: clusterLink(name, { addon }), title: `${cell.health} ${cell.reason}`, ...tone(cell.health, cell.stale) }, name),
    ),
    others > 0 && h("a", { href: fleetLink({ ...filters, addon }) }, `and ${number(others)} more`),
  );
}
