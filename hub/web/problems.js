// What is wrong in the fleet, roots first, as `vitals explain` has it.

import { lingeringAlert } from "./alerts.js";
import { causeLine, clusterTags, mutingNotes, ownership } from "./causes.js";
import { draw, h } from "./dom.js";
import { lasted, number, plural } from "./format.js";
import { badge, needsAttention, tone } from "./health.js";
import { keepingPointedChild } from "./pointer.js";
import { addonLink, fleetLink } from "./route.js";
import { silenceButton } from "./silence-form.js";

const CAUSES_UNFOLDED = 4;
const CLUSTERS_NAMED = 3;

/** What may befall whole clusters, and the filter that lists them. @type {Record<string, { title: string, filter: Filters } | undefined>} */
const CLUSTER_CONDITIONS = {
  ClusterUnreachable: { title: "Clusters are not heard", filter: { health: "Unknown" } },
  ControllersStopped: { title: "Controllers have stopped", filter: { health: "Unknown" } },
  ClusterStale: { title: "Clusters have gone stale", filter: { stale: "true" } },
  ClusterAwaited: { title: "Waiting for agents, since the hub was away", filter: { health: "Unknown" } },
  NeverConnected: { title: "Clusters have never connected", filter: { health: "Unknown" } },
};

export function problemList() {
  const roots = h("div", { class: "causes" });
  const rest = h("div", { class: "card lesser" });
  const notes = h("div", { class: "stack" });
  return {
    element: h("section", { class: "problems stack answer", "aria-label": "What is wrong" }, roots, notes, rest),
    /**
     * @param {FleetExplanation} explanation
     * @param {Filters} filters
     */
    show({ items, lingeringAlerts }, filters) {
      const cards = items.filter(isRoot).map((problem) => rootCard(problem, filters));
      const lines = items.filter((problem) => !isRoot(problem)).map((problem) => lesserLine(problem, filters));
      draw(roots, keepingPointedChild(roots, cards));
      draw(notes, lingeringAlerts.map(lingeringAlert));
      draw(rest, keepingPointedChild(rest, lines));
    },
    showFailure: (/** @type {string} */ why) => {
      draw(roots);
      draw(notes, h("p", { class: "problem" }, `The causes cannot be read: ${why}.`));
      draw(rest);
    },
  };
}

/** @param {Problem} problem */
function isRoot({ health, blocked, count, follows }) {
  return needsAttention(health) && blocked < count && !follows;
}

/**
 * @param {Problem} problem
 * @param {Filters} filters
 */
function rootCard(problem, filters) {
  const { addon, health, count, causes, moreCauses, blocks, followers } = problem;
  const reason = causes[0]?.reason ?? "";
  const condition = addon ? undefined : CLUSTER_CONDITIONS[reason];
  const link = addon ? addonLink(addon, { selector: filters.selector }) : fleetLink({ ...filters, ...condition?.filter });
  const folded = causes.slice(CAUSES_UNFOLDED);
  const named = [...new Set(causes.flatMap(({ clusters }) => clusters))].slice(0, CLUSTERS_NAMED);
  return h("article", { class: "cause card", "data-key": addon ?? reason, ...tone(health, false, reason === "ClusterAwaited") },
    h("div", { class: "line" },
      h("h3", {}, h("a", { href: link }, addon ?? condition?.title ?? reason)),
      addon && [badge(health), `on ${plural(count, "cluster")}`],
      h("span", { class: "quiet end" }, lasted(problem.since)),
    ),
    causes.slice(0, CAUSES_UNFOLDED).map(causeLine),
    folded.length > 0 && h("details", {},
      h("summary", { class: "line quiet" }, plural(folded.length + moreCauses, "more cause")),
      h("div", { class: "stack" }, folded.map(causeLine), moreCauses > 0 && h("a", { href: link }, `and ${number(moreCauses)} more`)),
    ),
    blocks.length > 0 && h("p", { class: "blocks" }, h("b", {}, `Blocks ${plural(blocks.length, "addon")}: `), spread(blocks)),
    problem.guess && h("p", { class: "blocks" }, h("b", {}, "A guess at the root, "), "since these failed soon after it: ", spread(followers)),
    clusterTags(named, count, addon, link),
    h("div", { class: "line quiet" },
      h("span", {}, problem.severity, ownership(problem)),
      mutingNotes(problem),
      addon && silenceButton({ addon, selector: filters.selector }),
    ),
  );
}

/** @param {AddonSpread[]} addons */
function spread(addons) {
  return addons.map(({ addon, count }) => `${addon} (${number(count)})`).join(", ");
}

/**
 * An addon that fails because another does, or that has not settled.
 * @param {Problem} problem
 * @param {Filters} filters
 */
function lesserLine(problem, { selector }) {
  const { addon, health, count, causes, moreCauses, follows } = problem;
  const others = causes.length + moreCauses - 1;
  return h("p", { class: "line", "data-key": addon ?? "" },
    addon && h("a", { href: addonLink(addon, { selector }) }, addon),
    h("span", { class: "marked reason", title: health, ...tone(health) }, causes[0]?.reason ?? health),
    others > 0 && `and ${plural(others, "more cause")} `,
    `on ${plural(count, "cluster")}`,
    mutingNotes(problem),
    follows && h("span", { class: "note" }, `may follow from ${follows}`),
  );
}
