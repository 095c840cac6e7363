// The rows of the grid. Its cells are links that Tab skips, since the arrow keys move among them.

import { mutingInWords } from "./causes.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { CONNECTIONS, bar, healthyNow, inWords, onlyAwaited, tone, total, worst, worstFirst } from "./health.js";
import { addonLink, clusterLink } from "./route.js";

/** Long names mostly differ at their end, so that much of it is never cut. */
const ENDING_KEPT = 10;

/**
 * A cluster's labels as `key=value`, less the one that repeats its name.
 * @param {Labels} labels
 */
export function labelPairs(labels) {
  return Object.entries(labels)
    .filter(([key]) => key !== "vitals.dev/cluster")
    .map(([key, value]) => `${key}=${value}`);
}

/**
 * @param {Fleet} fleet
 * @param {Query} filters
 * @param {number | undefined} cursor the column of the cursor, if it is in this row
 * @param {boolean} dense columns have no room for words
 */
export function headerRow(fleet, { selector }, cursor, dense) {
  const columns = fleet.addons.map((addon) =>
    h("a", { class: "column", role: "columnheader", tabindex: -1, href: addonLink(addon.name, { selector }), title: `${addon.name}: ${inWords(addon)}`, "data-health": worst(addon.counts) },
      shortenedName(addon.name),
      !dense && h("span", { class: "tally quiet" }, `${number(healthyNow(addon))} of ${number(total(addon.counts))} healthy`),
      bar(addon, onlyAwaited(fleet)),
    ),
  );
  return gridRow(-1, [h("span", { class: "corner quiet", role: "columnheader" }, "Cluster"), ...columns], cursor);
}

/**
 * @param {FleetCluster | undefined} cluster absent until it is fetched
 * @param {number} row
 * @param {FleetAddon[]} addons
 * @param {number | undefined} cursor
 * @param {boolean} dense
 */
export function clusterRow(cluster, row, addons, cursor, dense) {
  if (!cluster) return gridRow(row, [h("span", { class: "cluster quiet", role: "rowheader" }, "…")], cursor);
  const { name, health, connection, cells, awaited = false } = cluster;
  const labels = labelPairs(cluster.labels).join("  ");
  const stale = connection === "Stale" || cells.some((cell) => cell?.stale && cell.health === health);
  const title = `${name}: ${health}, ${CONNECTIONS[connection]}\n${labels}`;
  const head = h("a", { class: "cluster marked", role: "rowheader", tabindex: -1, href: clusterLink(name), title, ...tone(health, stale, awaited) },
    h("span", { class: "titles" }, shortenedName(name), whatFails(cluster, addons) ?? h("span", { class: "labels clipped quiet" }, labels)),
  );
  const element = gridRow(row, [head, ...addons.map((addon, column) => gridCell(cells[column], addon.name, cluster, dense))], cursor);
  element.dataset.key = name;
  return element;
}

/**
 * A name that loses its middle where it does not fit.
 * @param {string} name
 */
function shortenedName(name) {
  if (name.length <= ENDING_KEPT) return h("span", { class: "name" }, name);
  return h("span", { class: "name" }, h("span", { class: "clipped" }, name.slice(0, -ENDING_KEPT)), h("span", { class: "ending" }, name.slice(-ENDING_KEPT)));
}

/**
 * Says it beside the name, roots first, since the failing column may be off the screen.
 * @param {FleetCluster} cluster
 * @param {FleetAddon[]} addons
 */
function whatFails({ connection, awaited, cells }, addons) {
  const amiss = cells.flatMap((cell, column) => (cell && cell.health !== "Healthy" ? [{ ...cell, addon: addons[column]?.name }] : []));
  const [first] = amiss.sort((a, b) => Number("blockedBy" in a) - Number("blockedBy" in b) || worstFirst(a, b));
  const isHeard = connection === "Connected" || connection === "Stale";
  const words = [
    connection !== "Connected" && (awaited ? "waiting for its agent" : CONNECTIONS[connection]),
    isHeard && first && `${first.addon ?? ""}${amiss.length > 1 ? ` +${number(amiss.length - 1)}` : ""}: ${first.reason || first.health}`,
  ];
  return words.some(Boolean) ? h("span", { class: "fault clipped" }, words.filter(Boolean).join(" · ")) : undefined;
}

/**
 * @param {FleetCell | null | undefined} cell
 * @param {string} addon
 * @param {FleetCluster} cluster
 * @param {boolean} dense
 */
function gridCell(cell, addon, { name: cluster, awaited }, dense) {
  if (!cell) return h("span", { class: "cell absent", role: "gridcell", title: `${addon} does not apply to ${cluster}` });
  const { health, reason, stale, warningReasons = [] } = cell;
  const why = awaited ? "Awaited" : health !== "Healthy" && reason;
  const title = `${addon} on ${cluster}: ${[health, why, stale && "stale", ...mutingInWords(cell), ...warningReasons.map((each) => `warning ${each}`)].filter(Boolean).join(", ")}`;
  return h("a", { class: warningReasons.length > 0 ? "cell marked warned" : "cell marked", role: "gridcell", tabindex: -1, href: clusterLink(cluster, { addon }), title, "aria-label": title, "data-blocked": "blockedBy" in cell, ...tone(health, stale, awaited) },
    !dense && h("span", { class: "clipped" }, `${why || health}${stale && health !== "Unknown" ? ", stale" : ""}`),
  );
}

/**
 * @param {number} row
 * @param {HTMLElement[]} cells
 * @param {number | undefined} cursor
 */
function gridRow(row, cells, cursor) {
  const under = cursor === undefined ? undefined : cells[cursor];
  if (under) {
    under.classList.add("cursor");
    under.id = `cell-${String(row)}-${String(cursor)}`;
  }
  return h("div", { class: "row", role: "row", "aria-rowindex": row + 2, "--row": row }, cells);
}
