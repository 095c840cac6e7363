// Why an addon fails, as `vitals explain` groups it.

import { h } from "./dom.js";
import { lasted, number, plural } from "./format.js";
import { badge, tone } from "./health.js";
import { clusterLink, fleetLink } from "./route.js";

const CLUSTERS_NAMED = 12;

/**
 * A cause at a glance, for the fleet's view.
 * @param {Cause} cause
 */
export function causeLine(cause) {
  return h("div", { class: "cause-line" },
    h("p", {},
      cause.reason !== "ClusterAwaited" && [h("b", { class: "reason", ...tone(cause.health) }, cause.reason || cause.health), " "],
      `on ${plural(cause.count, "cluster")}`,
      cause.stale > 0 && ` (${number(cause.stale)} stale)`,
      cause.links.map((link) => [link.failing === cause.count ? ", all with " : `, ${number(link.failing)} with `, h("b", {}, link.value)]),
      cause.upgrade && ", after an upgrade",
    ),
    h("p", { class: "clipped quiet", title: cause.message }, cause.subject ? h("code", {}, cause.subject) : cause.message),
  );
}

/**
 * All that is known of a cause, for its addon's view.
 * @param {string} addon
 * @param {Cause} cause
 * @param {Filters} filters
 */
export function causeInFull(addon, cause, filters) {
  const { health, reason, subject, count, stale } = cause;
  return h("article", { class: "cause card", "data-key": `${health} ${reason} ${subject}`, ...tone(health, stale === count) },
    h("div", { class: "line" },
      h("h3", {}, `${reason || health} on ${plural(count, "cluster")}`),
      badge(health, stale === count),
      stale > 0 && stale < count && h("span", { class: "note" }, `${number(stale)} stale`),
      mutingNotes(cause),
      h("span", { class: "quiet end" }, lasted(cause.since)),
    ),
    subject && h("code", {}, subject),
    h("p", { class: "message" }, cause.message),
    cause.upgrade && beganWith(cause.upgrade, count),
    cause.links.map((link) => whatSetsApart(link, count)),
    clusterTags(cause.clusters.slice(0, CLUSTERS_NAMED), count, addon, fleetLink({ ...filters, addon, health })),
  );
}

/**
 * @param {string[]} named
 * @param {number} count of all, named or not
 * @param {string | null} addon that each link opens
 * @param {string | undefined} linkToAll
 * @param {string} [since] the range of history that each link opens
 */
export function clusterTags(named, count, addon, linkToAll, since) {
  return h("p", { class: "tags" },
    named.map((cluster) => h("a", { class: "tag", href: clusterLink(cluster, { addon: addon ?? "", since }) }, cluster)),
    count > named.length && h(linkToAll ? "a" : "span", { href: linkToAll }, `and ${number(count - named.length)} more`),
  );
}

/**
 * What holds an alert back.
 * @param {Muting} muting
 */
export function mutingInWords({ blockedBy, silencedBy }) {
  return [...(blockedBy ? [`blocked by ${blockedBy.join(", ")}`] : []), ...(silencedBy ? [`silenced by ${silencedBy.join(", ")}`] : [])];
}

/** @param {Muting & Partial<Pick<Problem, "count" | "blocked" | "silenced">>} muting */
export function mutingNotes(muting) {
  const { blockedBy, silencedBy, blocked, silenced, count } = muting;
  const note = (/** @type {Muting} */ part, /** @type {number | undefined} */ affected) =>
    mutingInWords(part).map((words) => h("span", { class: "note" }, words, affected !== undefined && affected !== count && ` on ${number(affected)}`));
  return [note({ blockedBy }, blocked), note({ silencedBy }, silenced)];
}

/** @param {Owned} addon */
export function ownership({ owner, runbook }) {
  return [owner && [" · owner ", h("b", {}, owner)], runbook && [" · ", runbookLink(runbook)]];
}

/** @param {string} runbook */
function runbookLink(runbook) {
  if (!/^https?:\/\//i.test(runbook)) return `runbook: ${runbook}`;
  return h("a", { class: "runbook", href: runbook, rel: "noreferrer", target: "_blank" }, "Runbook");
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

/**
 * @param {Upgrade} upgrade
 * @param {number} all the cause's clusters
 */
function beganWith({ from, to, count }, all) {
  const where = count < all ? `On ${number(count)} of them it` : "It";
  return h("p", { class: "clue" }, `${where} began with the upgrade from ${from} to `, h("b", {}, to), ".");
}
