// An addon's view: why it fails, which versions run, where it runs, and its past.

import { lingeringAlert } from "./alerts.js";
import { getExplanation, getFleet, unlessAbsent } from "./api.js";
import { causeInFull, ownership } from "./causes.js";
import { draw, h } from "./dom.js";
import { number, plural } from "./format.js";
import { bar, inWords, tone, total } from "./health.js";
import { absence, historyPanel } from "./history.js";
import { headline, overview } from "./overview.js";
import { drawSteadily, keepingPointedChild } from "./pointer.js";
import { addonLink, clusterLink, fleetLink, historyLink, versionsLink } from "./route.js";
import { silenceButton } from "./silence-form.js";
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

  /**
   * @param {Explanation} explanation
   * @param {Fleet} fleet
   * @param {Filters} filters
   */
  function show(explanation, fleet, filters) {
    const { lingeringAlerts = [] } = explanation;
    const note = [
      headline(fleet, lingeringAlerts),
      filters.selector && [` · with ${filters.selector} (`, h("a", { href: addonLink(addon) }, "show all"), ")"],
      ownership(explanation),
    ];
    draw(head, overview(fleet, lingeringAlerts, addon, note, { ...filters, addon }));
    const warnings = fleet.addons[0]?.warnings;
    draw(causes, keepingPointedChild(causes, [
      h("div", { class: "line" }, h("h2", {}, "Causes"), h("a", { href: historyLink({ addon }) }, "Incidents"), silenceButton({ addon, selector: filters.selector })),
      ...lingeringAlerts.map(lingeringAlert),
      ...causeList(explanation, fleet, filters),
      ...(warnings ? [h("h2", {}, "Warnings"), h("div", { class: "card stack" }, warnings.map(countedWarning))] : []),
    ]));
    const byLabel = h("a", { class: "end", href: versionsLink({ ...filters, addon }) }, "Where and since when");
    draw(spread, h("div", { class: "line" }, h("h2", {}, "Versions"), byLabel), versions(explanation.versions), h("h2", {}, "Clusters"), clusters(addon, fleet, filters));
  }

  function showAbsence() {
    draw(head, absence("addon", addon));
    draw(causes);
    draw(spread);
  }

  return {
    element: h("div", { class: "detail answer" }, head, h("div", { class: "halves" }, causes, spread), past.element),
    events: { addon },
    async refresh({ query }, signal) {
      const filters = { selector: query.selector };
      const answers = await Promise.all([
        getExplanation(addon, filters, signal),
        getFleet({ ...filters, addon, limit: CLUSTERS_SHOWN }, signal),
      ]).catch(unlessAbsent);
      await drawSteadily(signal, () => {
        if (answers) show(...answers, filters);
        else showAbsence();
      });
      past.showAddon(addon, undefined, { since: query.since ?? (answers ? "1h" : "30d"), link: (since) => addonLink(addon, { ...query, since }) }, signal);
    },
  };
}

/**
 * @param {Explanation} explanation
 * @param {Fleet} fleet
 * @param {Filters} filters
 */
function causeList({ addon, causes }, fleet, filters) {
  const note = (/** @type {string} */ text) => h("p", { class: "card quiet" }, text);
  if (causes.length === 0) return [note(fleet.stale > 0 ? "No cluster reported a fault when it was last heard." : "No cluster reports a fault now.")];
  const cards = causes.slice(0, CAUSES_SHOWN).map((cause) =>
    cause.reason === "ClusterUnreachable" && cause.count <= fleet.awaited
      ? note(`The hub was away, and is waiting for the agents of ${plural(cause.count, "cluster")}.`)
      : causeInFull(addon, cause, filters),
  );
  return causes.length > CAUSES_SHOWN ? [...cards, note(`And ${plural(causes.length - CAUSES_SHOWN, "lesser cause")}.`)] : cards;
}

/** @param {Version[]} all */
function versions(all) {
  if (all.length === 0) return h("p", { class: "card quiet" }, "No pod is known to run.");
  const most = all.reduce((largest, { counts }) => Math.max(largest, total(counts)), 1);
  return h("div", { class: "card versions" },
    all.slice(0, VERSIONS_SHOWN).map((version) =>
      h("div", { "--share": total(version.counts) / most },
        h("div", { class: "line" }, h("code", {}, version.image), h("span", { class: "quiet end" }, inWords(version))),
        bar(version),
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
    fleet.clusters.map(({ name, awaited, cells: [cell] }) =>
      cell && h("a", { class: "badge marked", href: clusterLink(name, { addon }), title: `${cell.health} ${cell.reason}`, ...tone(cell.health, cell.stale, awaited) }, name),
    ),
    others > 0 && h("a", { href: fleetLink({ ...filters, addon }) }, `and ${number(others)} more`),
  );
}
