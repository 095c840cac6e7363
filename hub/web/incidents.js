// Incidents: of one addon on one cluster, and of the fleet.

import { ENDINGS } from "./alerts.js";
import { clusterTags } from "./causes.js";
import { h } from "./dom.js";
import { clock, duration, lasted, plural } from "./format.js";
import { tone } from "./health.js";
import { addonLink } from "./route.js";

const CLUSTERS_NAMED = 12;

/**
 * How long it lasted, and how it ended.
 * @param {{ start: string, end: string | null, resolution?: Resolution | null }} incident
 */
export function outcome({ start, end, resolution }) {
  if (!end) return h("b", {}, "open ", lasted(start));
  const after = `${resolution ? ENDINGS[resolution] : "ended"} after ${duration((Date.parse(end) - Date.parse(start)) / 1000)}`;
  return h(resolution && resolution !== "recovered" ? "b" : "span", {}, after);
}

/**
 * Each cause that it had, with its time.
 * @param {Incident} incident
 */
export function incidentCauses({ causes, health, reason, message }) {
  if (causes.length === 0) return h("span", { class: "marked reason", title: message, ...tone(health) }, reason);
  return causes.map((cause) =>
    h("p", { class: "incident-cause", title: `${cause.subject} from ${clock(cause.start)}` },
      h("span", { class: "marked reason", ...tone(cause.health) }, cause.reason),
      ` for ${duration(cause.seconds)}`,
    ),
  );
}

/**
 * What was running, without the registries.
 * @param {{ images?: string[] }} row
 */
export function images({ images: all = [] }) {
  return h("span", { class: "quiet", title: all.join("\n") }, all.map((image) => image.split("/").at(-1)).join(", "));
}

/**
 * @param {FleetHistory} history
 * @param {string} since the range, which links keep
 */
export function fleetIncidents({ incidents, truncated, cut }, since) {
  return [
    incidents.length === 0 && h("p", { class: "card quiet" }, "No incident in this time."),
    incidents.toReversed().map((incident) => fleetIncident(incident, since)),
    (truncated || cut) && h("p", { class: "quiet" }, "Earlier history is left out. The command vitals history gives more."),
  ];
}

/**
 * @param {FleetIncident} incident
 * @param {string} since
 */
function fleetIncident(incident, since) {
  const { id, root, guess, count, clusters, addons, alerts, silences } = incident;
  return h("article", { class: "cause card incident", "data-key": id, ...tone(addons[0]?.health ?? "Unknown") },
    h("div", { class: "line" },
      h("h3", {}, `${plural(addons.length, "addon")} on ${plural(count, "cluster")}`),
      h("span", {}, "Root: ", h("b", {}, root), guess && " (a guess)"),
      h("span", { class: "quiet end" }, `${clock(incident.start)}, `, outcome(incident)),
    ),
    table("Addons", addons.map((part) => [
      clock(part.start),
      h("a", { href: addonLink(part.addon, { since }) }, part.addon),
      h("span", { class: "marked reason", title: part.message, ...tone(part.health) }, part.reason),
      `on ${plural(part.count, "cluster")}`,
      part.end ? `until ${clock(part.end)}` : `still on ${plural(part.failing, "cluster")}`,
      h("code", {}, part.subject),
      images(part),
    ])),
    clusterTags(clusters.slice(0, CLUSTERS_NAMED), count, null, undefined, since),
    alerts.length === 0 ? h("p", { class: "quiet" }, "No alert was sent.") : table("Alerts", alerts.map((alert) => [
      clock(alert.at),
      alert.resolution ? `Alert ended, ${ENDINGS[alert.resolution]}` : `Alert ${alert.update ? "spread" : "fired"}`,
      alert.summary,
    ])),
    silences.length > 0 && table("Silences", silences.map(({ name, comment, createdBy, since: at }) => [
      clock(at),
      `Silence ${name}, by ${createdBy}`,
      comment,
    ])),
  );
}

/**
 * @param {string} label
 * @param {Child[][]} rows
 * @param {string[]} [headings]
 */
export function table(label, rows, headings) {
  const head = headings && h("thead", {}, h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading))));
  return h("div", { class: "scrolls" },
    h("table", { "aria-label": label }, head, h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))))),
  );
}
