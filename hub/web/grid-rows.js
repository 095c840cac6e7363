// The rows of the grid. Its cells are links that Tab skips, since the arrow keys move among them.

import { h } from "./dom.js";
import { number } from "./format.js";
import { CONNECTIONS, bar, inWords, tone, total, worst } from "./health.js";
import { addonLink, clusterLink } from "./route.js";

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
export function headerRow({ addons, stale }, { selector }, cursor, dense) {
  const columns = addons.map(({ name, counts }) =>
    h("a", { class: "column", role: "columnheader", tabindex: -1, href: addonLink(name, { selector }), title: `${name}: ${inWords(counts)}` },
      h("span", { class: "name clipped", "data-health": worst(counts) }, name),
      !dense && h("span", { class: "tally quiet" }, `${number(counts.Healthy)} of ${number(total(counts))} healthy`),
      bar(counts, stale),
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
  const { name, health, connection, cells } = cluster;
  const labels = labelPairs(cluster.labels).join("  ");
  const stale = connection === "Stale" || cells.some((cell) => cell?.stale && cell.health === health);
  const title = `${name}: ${health}, ${CONNECTIONS[connection]}\n${labels}`;
  const head = h("a", { class: "cluster marked", role: "rowheader", tabindex: -1, href: clusterLink(name), title, ...tone(health, stale) },
    h("span", { class: "name clipped" }, name),
    connection === "Connected" ? h("span", { class: "labels clipped quiet" }, labels) : h("span", { class: "unheard" }, CONNECTIONS[connection]),
  );
  return gridRow(row, [head, ...addons.map((addon, column) => gridCell(cells[column], addon.name, name, dense))], cursor);
}

/**
 * @param {FleetCell | null | undefined} cell
 * @param {string} addon
 * @param {string} cluster
 * @param {boolean} dense
 */
function gridCell(cell, addon, cluster, dense) {
  if (!cell) return h("span", { class: "cell absent", role: "gridcell", title: `${addon} does not apply to ${cluster}` });
  const { health, reason, stale, warningReasons = [] } = cell;
  const why = health === "Healthy" ? "" : reason;
  const title = `${addon} on ${cluster}: ${[health, why, stale && "stale", ...warningReasons.map((each) => `warning ${each}`)].filter(Boolean).join(", ")}`;
  return h("a", { class: warningReasons.length > 0 ? "cell marked warned" : "cell marked", role: "gridcell", tabindex: -1, href: clusterLink(cluster, { addon }), title, "aria-label": title, ...tone(health, stale) },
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
