// An addon's past, over the fleet or on one cluster: availability, a timeline, incidents and changes.

import { getHistory } from "./api.js";
import { draw, h } from "./dom.js";
import { clock, duration, lasted, percent } from "./format.js";
import { HEALTHS, badge, inWords, tone, total } from "./health.js";
import { clusterLink } from "./route.js";

const RANGES = ["15m", "1h", "24h", "7d", "30d"];
const DEFAULT_RANGE = "1h";
const ROWS_SHOWN = 10;

/** @typedef {{ addon: string, cluster?: string, since: string | undefined, link: (since: string) => string }} Subject */

/** History can be slow to read, so it loads beside its view, and rests in proportion. */
export function historyPanel() {
  const title = h("div", { class: "line" });
  const content = h("div", { class: "stack" });
  /** @type {AbortSignal | undefined} */
  let loadedFor;
  let restedAt = 0;

  /**
   * @param {Subject} subject
   * @param {AbortSignal} signal a new one means a new address
   */
  async function load({ addon, cluster, since = DEFAULT_RANGE, link }, signal) {
    if (signal === loadedFor && performance.now() < restedAt) return;
    [loadedFor, restedAt] = [signal, Infinity];
    draw(title,
      h("h2", {}, cluster ? `Timeline of ${addon} here` : "Timeline of all its clusters"),
      h("nav", { class: "ranges end", "aria-label": "Time range" },
        RANGES.map((range) => h("a", { href: link(range), "aria-current": range === since && "true" }, range)),
      ),
    );
    const began = performance.now();
    const drawn = await getHistory(addon, { cluster, since, limit: ROWS_SHOWN }, signal).then(
      (history) => [timeline(history), h("div", { class: "halves" }, incidents(addon, history), changes(addon, history))],
      (/** @type {unknown} */ error) => h("p", { class: "card quiet" }, `The history cannot be read: ${error instanceof Error ? error.message : ""}`),
    );
    if (signal.aborted) return;
    draw(content, drawn);
    restedAt = began + 10 * (performance.now() - began);
  }

  return {
    element: h("section", { class: "stack history" }, title, content),
    /** @type {(subject: Subject, signal: AbortSignal) => void} */
    refresh: (subject, signal) => void load(subject, signal),
  };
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
        h("span", { title: `${clock(start)}: ${inWords(counts)}` },
          HEALTHS.map((health) => counts[health] > 0 && h("i", { ...tone(health), "--share": counts[health] / most })),
        ),
      ),
    ),
    h("p", { class: "line quiet" }, clock(from), h("span", { class: "end" }, clock(to))),
    cut && h("p", { class: "quiet" }, "Earlier history is not counted, since it has too many rows."),
  );
}

/**
 * @param {string} addon
 * @param {AddonHistory} history
 */
function incidents(addon, history) {
  return table("Latest incidents", history.incidents.map(({ cluster, start, end, health, reason, message }) => [
    clock(start),
    h("a", { href: clusterLink(cluster, { addon }) }, cluster),
    h("span", { class: "marked reason", title: `${health}: ${message}`, ...tone(health) }, reason),
    end ? `lasted ${duration((Date.parse(end) - Date.parse(start)) / 1000)}` : h("b", {}, "open ", lasted(start)),
  ]));
}

/**
 * @param {string} addon
 * @param {AddonHistory} history
 */
function changes(addon, history) {
  return table("Latest changes", history.transitions.map(({ at, cluster, health, reason, message }) => [
    clock(at),
    h("a", { href: clusterLink(cluster, { addon }) }, cluster),
    health ? badge(health) : "no longer applies",
    h("span", { title: message }, health !== "Healthy" && reason),
  ]));
}

/**
 * @param {string} caption
 * @param {Child[][]} rows oldest first
 */
function table(caption, rows) {
  return h("div", { class: "card stack scrolls" },
    h("h3", {}, caption),
    rows.length === 0
      ? h("p", { class: "quiet" }, "None in this time.")
      : h("table", { "aria-label": caption }, h("tbody", {}, rows.toReversed().map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))))),
  );
}
