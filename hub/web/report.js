// How each addon fared over a period, and the same as a file for a spreadsheet.

import { getFleet, getReport, messageOf, request } from "./api.js";
import { draw, h } from "./dom.js";
import { duration, number, percent, plural } from "./format.js";
import { table } from "./incidents.js";
import { panelLoader } from "./panel.js";
import { SPLIT_AND_SELECT, queryForm } from "./query-form.js";
import { addonLink, reportLink } from "./route.js";
import { showNotice } from "./status.js";

const ROWS_SHOWN = 1000;
const READ_EVERY_MS = 60_000;
const TIMES = [
  { name: "month", label: "Month", example: "2027-01" },
  { name: "since", label: "Or since", example: "30d" },
  { name: "until", label: "Until", example: "now" },
];
const FIGURES = ["Clusters", "Available", "Without silenced and blocked", "Unavailable", "Silenced", "Blocked", "Unobserved", "Incidents", "Time to recover"];

/** @returns {View} */
export function reportView() {
  const form = queryForm([...TIMES, ...SPLIT_AND_SELECT], reportLink);
  const content = h("div", { class: "card stack" });
  const save = h("button", { type: "button", class: "end", id: "csv" }, "Download CSV");
  const load = panelLoader(content, (why) => {
    draw(content, h("p", { class: "quiet" }, `The report cannot be read: ${why}.`));
  });
  /** @type {{ filters: Filters, signal?: AbortSignal, until: number }} */
  let shown = { filters: {}, until: 0 };
  save.addEventListener("click", () => void download(shown.filters));
  return {
    element: h("div", { class: "detail answer" }, h("div", { class: "line" }, h("h1", {}, "Report"), save), form.element, content),
    events: {},
    async refresh({ query }, signal) {
      const filters = form.show(query);
      // It shows at once that the hub is lost.
      await getFleet({ limit: 1 }, signal);
      if (signal === shown.signal && performance.now() < shown.until) return;
      shown = { filters, signal, until: performance.now() + READ_EVERY_MS };
      load(signal, async () => {
        const report = await getReport(filters, signal);
        return () => {
          draw(content, reportTable(report));
        };
      });
    },
  };
}

/** @param {FleetReport} report */
function reportTable({ from, to, askedFrom, askedTo, by, items }) {
  const inUtc = (/** @type {string} */ time) => `${time.slice(0, 10)} ${time.slice(11, 16)}`;
  if (items.length === 0) return h("p", { class: "quiet" }, `Nothing is on record from ${inUtc(askedFrom)} to ${inUtc(askedTo)} UTC.`);
  const share = (/** @type {number | null} */ part) => (part === null ? "not observed" : percent(part));
  // Rounded up, so that a short outage does not read as none.
  const time = (/** @type {number | null} */ seconds) => (seconds ? duration(Math.ceil(seconds)) : "none");
  const rows = items.slice(0, ROWS_SHOWN).map((row) => [
    h("a", { href: addonLink(row.addon, { since: "30d" }) }, row.addon),
    ...(by ? [row.value ?? "none"] : []),
    number(row.clusters),
    h("b", {}, share(row.share)),
    share(row.ownShare),
    ...[row.unavailableSeconds, row.silencedSeconds, row.blockedSeconds, row.unobservedSeconds].map(time),
    number(row.incidents),
    time(row.meanSecondsToRecover),
  ]);
  return [
    h("p", { class: "period" },
      `From ${inUtc(from)} to ${inUtc(to)} UTC. `,
      Date.parse(from) > Date.parse(askedFrom) && "Nothing earlier is on record. ",
      h("span", { class: "quiet" }, "Times are summed over clusters. Silenced and blocked time are parts of the unavailable time."),
    ),
    table("Report", rows, ["Addon", ...(by ? [by] : []), ...FIGURES]),
    items.length > ROWS_SHOWN && h("p", { class: "quiet" }, `And ${plural(items.length - ROWS_SHOWN, "more row")}, which the CSV has.`),
  ];
}

/**
 * By `fetch`, since a link cannot send the token.
 * @param {Filters} filters
 */
async function download(filters) {
  try {
    const response = await request(["report"], { ...filters, format: "csv" }, {});
    const href = URL.createObjectURL(await response.blob());
    h("a", { href, download: "vitals-report.csv" }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    showNotice(`The report cannot be read: ${messageOf(error)}.`);
  }
}
