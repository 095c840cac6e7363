// Why an addon fails, as `vitals explain` groups it.

import { h } from "./dom.js";
import { lasted, number, plural } from "./format.js";
import { badge, tone } from "./health.js";
import { addonLink, clusterLink, fleetLink } from "./route.js";

const CLUSTERS_NAMED = 12;

/**
 * A cause at a glance, for the fleet's view.
 * @param {string} addon
 * @param {Cause} cause
 * @param {Query} filters
 */
export function causeCard(addon, cause, filters) {
  const [link] = cause.links;
  const [first = ""] = cause.clusters;
  return h("a", { class: "cause card", href: addonLink(addon, filters), ...tone(cause.health) },
    h("span", { class: "line" },
      h("strong", {}, addon),
      h("span", { class: "marked reason" }, cause.reason || cause.health),
      h("span", { class: "quiet end" }, lasted(cause.since)),
    ),
    h("code", { class: "clipped", title: cause.message }, cause.subject || cause.message),
    h("span", { class: "clipped quiet" },
      cause.count === 1 ? `on ${first}` : `on ${plural(cause.count, "cluster")}`,
      link && [link.failing === cause.count ? ", all with " : `, ${number(link.failing)} with `, h("b", {}, link.value)],
    ),
  );
}

/**
 * All that is known of a cause, for its addon's view.
 * @param {string} addon
 * @param {Cause} cause
 * @param {Query} filters
 */
export function causeInFull(addon, cause, filters) {
  const named = cause.clusters.slice(0, CLUSTERS_NAMED);
  const others = cause.count - named.length;
  return h("article", { class: "cause card", ...tone(cause.health) },
    h("div", { class: "line" },
      h("h3", {}, `${cause.reason || cause.health} on ${plural(cause.count, "cluster")}`),
      badge(cause.health),
      h("span", { class: "quiet end" }, lasted(cause.since)),
    ),
    cause.subject && h("code", {}, cause.subject),
    h("p", { class: "message" }, cause.message),
    cause.links.map((link) => whatSetsApart(link, cause.count)),
    h("p", { class: "tags" },
      named.map((cluster) => h("a", { class: "tag", href: clusterLink(cluster, { addon }) }, cluster)),
      others > 0 && h("a", { href: fleetLink({ ...filters, addon, health: cause.health }) }, `and ${number(others)} more`),
    ),
  );
}

/**
 * @param {Link} link
 * @param {number} count the cause's clusters
 */
function whatSetsApart(link, count) {
  const what = { label: "", image: "the image ", kubernetesVersion: "Kubernetes " }[link.kind];
  const failing = link.failing === count ? "All" : `${number(link.failing)} of them`;
  const healthy = link.healthy === 0 ? "no healthy cluster does" : `only ${plural(link.healthy, "healthy cluster")} too`;
  return h("p", { class: "clue" }, `${failing} have ${what}`, h("b", {}, link.value), `, and ${healthy}.`);
}
