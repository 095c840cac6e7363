// Which images run where, since when, and how healthy they are.

import { getFleet, getVersions } from "./api.js";
import { clusterTags } from "./causes.js";
import { draw, h } from "./dom.js";
import { clock, plural } from "./format.js";
import { bar, inWords } from "./health.js";
import { table } from "./incidents.js";
import { panelLoader } from "./panel.js";
import { SPLIT_AND_SELECT, queryForm } from "./query-form.js";
import { addonLink, versionsLink } from "./route.js";

const ROWS_SHOWN = 500;
const CLUSTERS_NAMED = 4;

/** @returns {View} */
export function versionsView() {
  const form = queryForm([{ name: "addon", label: "Addon", example: "all" }, ...SPLIT_AND_SELECT], versionsLink);
  const content = h("div", { class: "card stack" });
  const load = panelLoader(content, (why) => {
    draw(content, h("p", { class: "quiet" }, `The versions cannot be read: ${why}.`));
  });
  return {
    element: h("div", { class: "detail answer" }, h("h1", {}, "Versions"), form.element, content),
    events: {},
    async refresh({ query }, signal) {
      const filters = form.show(query);
      // It shows at once that the hub is lost.
      await getFleet({ limit: 1 }, signal);
      load(signal, async () => {
        const { items } = await getVersions(filters, signal);
        return () => {
          draw(content, versionTable(items, filters.by));
        };
      });
    },
  };
}

/**
 * @param {VersionView[]} all
 * @param {string | undefined} by
 */
function versionTable(all, by) {
  if (all.length === 0) return h("p", { class: "quiet" }, "No pod is known to run.");
  const rows = all.slice(0, ROWS_SHOWN).map((row) => [
    h("a", { href: addonLink(row.addon) }, row.addon),
    h("code", {}, row.image),
    ...(by ? [row.value ?? "none"] : []),
    [inWords(row), bar(row)],
    clock(row.since),
    clusterTags(row.clusters.slice(0, CLUSTERS_NAMED), row.count, row.addon, undefined),
  ]);
  return [
    table("Versions", rows, ["Addon", "Image", ...(by ? [by] : []), "Health", "Since", "Clusters"]),
    all.length > ROWS_SHOWN && h("p", { class: "quiet" }, `And ${plural(all.length - ROWS_SHOWN, "more row")}, which vitals versions lists.`),
  ];
}
