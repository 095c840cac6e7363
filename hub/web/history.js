// The past of an addon, a cluster or the fleet: availability, a timeline, incidents and changes.

import { alertLine, ungrouped } from "./alerts.js";
import { getAlerts, getFleetHistory, getHistory } from "./api.js";
import { draw, h } from "./dom.js";
import { clock, duration, percent, plural } from "./format.js";
import { HEALTHS, badge, inWords, tone, total } from "./health.js";
import { fleetIncidents, images, incidentCauses, outcome, table } from "./incidents.js";
import { panelLoader } from "./panel.js";
import { clusterLink, fleetLink } from "./route.js";

const RANGES = ["15m", "1h", "24h", "7d", "30d"];
const INCIDENTS_SHOWN = 50;
const ALERTS_SHOWN = 100;
const ROWS_SHOWN = 10;

/** @typedef {{ since: string, link: (since: string) => string }} TimeRange */

export function historyPanel() {
  const title = h("div", { class: "line" });
  const content = h("div", { class: "stack" });
  const load = panelLoader(content, (why) => {
    draw(content, h("p", { class: "card quiet" }, `The history cannot be read: ${why}.`));
  });

  /** @type {(heading: string, range: TimeRange, signal: AbortSignal, read: () => Promise<Child>) => void} */
  const show = (heading, { since, link }, signal, read) => {
    load(signal, async () => {
      draw(title,
        h("h2", {}, heading),
        h("nav", { class: "ranges end", "aria-label": "Time range" },
          RANGES.map((range) => h("a", { href: link(range), "aria-current": range === since && "true" }, range)),
        ),
      );
      const children = await read();
      return () => {
        draw(content, children);
      };
    });
  };

  return {
    element: h("section", { class: "stack history" }, title, content),
    /** @type {(addon: string, cluster: string | undefined, range: TimeRange, signal: AbortSignal) => void} */
    showAddon: (addon, cluster, range, signal) => {
      show(cluster ? `Timeline of ${addon} here` : "Timeline of all its clusters", range, signal, async () => {
        const history = await getHistory(addon, { cluster, since: range.since, limit: ROWS_SHOWN }, signal);
        const place = (/** @type {{ cluster: string }} */ row) => h("a", { href: clusterLink(row.cluster, { addon, since: range.since }) }, row.cluster);
        return [timeline(history), h("div", { class: "halves" }, incidents(history.incidents, place), changes(history.transitions, place)), imageChanges(history.imageChanges, place)];
      });
    },
    /** @type {(cluster: string, range: TimeRange, signal: AbortSignal) => void} */
    showCluster: (cluster, range, signal) => {
      show("Its history", range, signal, async () => {
        const history = await getFleetHistory({ cluster, since: range.since, limit: ROWS_SHOWN }, signal);
        const own = history.addons.flatMap(({ addon, incidents: ofAddon }) => ofAddon.map((incident) => ({ addon, ...incident })));
        own.sort((a, b) => Date.parse(a.start) - Date.parse(b.start));
        const place = (/** @type {{ addon: string }} */ { addon }) => h("a", { href: clusterLink(cluster, { addon, since: range.since }) }, addon);
        return [
          h("div", { class: "halves" }, incidents(own.slice(-INCIDENTS_SHOWN), place), changes(history.transitions, place)),
          imageChanges(history.imageChanges, place),
          history.incidents.length > 0 && [h("h2", {}, "The fleet’s incidents that it was part of"), fleetIncidents(history, range.since)],
        ];
      });
    },
    /** @type {(addon: string | undefined, range: TimeRange, signal: AbortSignal) => void} */
    showFleet: (addon, range, signal) => {
      show("Latest first", range, signal, async () => {
        const { since } = range;
        const [history, { items }] = await Promise.all([getFleetHistory({ addon, since, limit: INCIDENTS_SHOWN }, signal), getAlerts({ since }, signal)]);
        const losses = ungrouped(items).filter((alert) => !addon && !alert.addon).sort((a, b) => Date.parse(b.startsAt) - Date.parse(a.startsAt));
        return [
          fleetIncidents(history, since),
          losses.length > 0 && [h("h2", {}, `${plural(losses.length, "alert")} about whole clusters`), h("div", { class: "card stack" }, losses.slice(0, ALERTS_SHOWN).map(alertLine))],
        ];
      });
    },
  };
}

/**
 * The head of the view of something of which only history may be left.
 * @param {"addon" | "cluster"} kind
 * @param {string} name
 */
export function absence(kind, name) {
  return h("div", { class: "stack absence" },
    h("h1", {}, name),
    h("p", {}, `There is no such ${kind} now. If it was deleted, its history is below. `, h("a", { href: fleetLink() }, "See the whole fleet")),
  );
}

/** @param {AddonHistory} history */
function timeline({ availability, timeline: slices, from, to, cut }) {
  const { share, unavailableSeconds, unobservedSeconds } = availability;
  const most = Math.max(1, ...slices.map(({ counts }) => total(counts)));
  const figure = (/** @type {string} */ value, /** @type {string} */ meaning) => h("span", {}, h("b", {}, value), h("span", { class: "quiet" }, ` ${meaning}`));
  return h("div", { class: "card stack" },
    h("p", { class: "figures" },
      share === null ? figure("Not observed", "in this time") : figure(percent(share), "of the observed time Available"),
      figure(duration(unavailableSeconds), "unavailable"),
      figure(duration(unobservedSeconds), "unobserved"),
    ),
    h("div", { class: "timeline", role: "img", "aria-label": "Clusters by health over time. The incidents below say the same." },
      slices.map(({ start, counts }) =>
        h("span", { title: `${clock(start)}: ${inWords({ counts })}` },
          HEALTHS.map((health) => counts[health] > 0 && h("i", { ...tone(health), "--share": counts[health] / most })),
        ),
      ),
    ),
    h("p", { class: "line quiet" }, clock(from), h("span", { class: "end" }, clock(to))),
    cut && h("p", { class: "quiet" }, "Earlier history is not counted, since it has too many rows."),
  );
}

/**
 * @template {Incident} Row
 * @param {Row[]} rows
 * @param {(row: Row) => Child} place
 */
function incidents(rows, place) {
  return latestFirst("Latest incidents", rows.map((row) => [clock(row.start), place(row), incidentCauses(row), outcome(row), images(row)]));
}

/**
 * @param {Transition[]} rows
 * @param {(row: Transition) => Child} place
 */
function changes(rows, place) {
  return latestFirst("Latest changes", rows.map((row) => [
    clock(row.at),
    place(row),
    row.health ? badge(row.health) : "no longer applies",
    h("span", { title: row.message }, row.health !== "Healthy" && row.reason),
    images(row),
  ]));
}

/**
 * @param {ImageChange[]} rows
 * @param {(row: ImageChange) => Child} place
 */
function imageChanges(rows, place) {
  const change = (/** @type {ImageChange} */ { from, to }) => [from && ["from ", h("code", {}, from), " to "], h("code", {}, to)];
  return rows.length > 0 && latestFirst("Latest changes of image", rows.map((row) => [clock(row.at), place(row), change(row)]));
}

/**
 * @param {string} caption
 * @param {Child[][]} rows oldest first
 */
function latestFirst(caption, rows) {
  return h("div", { class: "card stack" },
    h("h3", {}, caption),
    rows.length === 0 ? h("p", { class: "quiet" }, "None in this time.") : table(caption, rows.toReversed()),
  );
}
