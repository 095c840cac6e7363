// The fleet's view: its counts, the filters, what is wrong, and the grid.

import { getFleet, getProblems, getRow } from "./api.js";
import { draw, h, painted } from "./dom.js";
import { filterForm, filtersOf } from "./filters.js";
import { number, plural } from "./format.js";
import { Grid } from "./grid.js";
import { total } from "./health.js";
import { onCallPanel } from "./on-call.js";
import { headline, overview } from "./overview.js";
import { panelLoader } from "./panel.js";
import { drawSteadily } from "./pointer.js";
import { problemList } from "./problems.js";
import { fleetLink, queryString } from "./route.js";

/**
 * @param {() => void} hurry asks for a refresh
 * @param {() => void} navigate follows an address that was changed
 * @returns {View}
 */
export function fleetView(hurry, navigate) {
  const head = h("section", { class: "overview answer" });
  const form = filterForm(head, navigate);
  const problems = problemList();
  const loadProblems = panelLoader(problems.element, problems.showFailure);
  const onCall = onCallPanel();
  const grid = new Grid(hurry);
  /** @type {string | undefined} */
  let filtered;
  /** @type {Fleet | undefined} */
  let latest;
  /** @type {Notice[]} */
  let lingering = [];

  /** @param {Filters} filters */
  function drawHead(filters) {
    if (!latest) return;
    const scope = [filters.addon ?? plural(latest.addons.length, "addon"), filters.selector && ` · clusters with ${filters.selector}`];
    draw(head, overview(latest, lingering, headline(latest, lingering), scope, filters));
    form.summarise(
      filtered && [`${number(latest.total)} of ${plural(total(latest.counts), "cluster")} · `, h("a", { href: fleetLink() }, "Clear filters")],
    );
  }

  return {
    element: h("div", { class: "fleet" }, head, form.element, problems.element, onCall.element, grid.element),
    events: {},
    bookmark() {
      const [filteredThen, restoreGrid] = [filtered, grid.bookmark()];
      return () => {
        filtered = filteredThen;
        restoreGrid();
      };
    },
    async refresh({ query }, signal) {
      const filters = filtersOf(query);
      form.fill(filters);
      if (filtered !== queryString(filters)) grid.rewind();
      filtered = queryString(filters);
      const rows = grid.wanted();
      const fleet = await getFleet({ ...filters, ...rows }, signal);
      const strayed = grid.pins().filter((pin) => fleet.clusters.every(({ name }) => name !== pin.name));
      const others = await Promise.all(strayed.map(({ name }) => getRow(name, filters.addon, signal)));
      await drawSteadily(signal, () => {
        latest = fleet;
        drawHead(filters);
        grid.show(fleet, rows.offset, filters, others);
      });
      void painted().then(() => {
        loadProblems(signal, async () => {
          const explanation = await getProblems(filters, signal);
          return () => {
            lingering = explanation.lingeringAlerts;
            drawHead(filters);
            problems.show(explanation, filters);
          };
        });
        onCall.refresh(fleet, signal);
      });
    },
  };
}
