// Alerts, as the hub's receivers were told of them.

import { h } from "./dom.js";
import { clock, lasted } from "./format.js";
import { tone } from "./health.js";
import { addonLink } from "./route.js";

/** How an alert or an incident ended. Only the first is good news. @type {Record<Resolution, string>} */
export const ENDINGS = {
  recovered: "recovered",
  removed: "removed while failing",
  suspended: "suspended while failing",
  silenced: "silenced while failing",
  blocked: "blocked by a dependency",
  superseded: "went on by another cause",
};

/**
 * A lost cluster that is part of a group is told by the group's alert.
 * @param {Notice[]} alerts
 */
export function ungrouped(alerts) {
  return alerts.filter(({ grouped }) => !grouped);
}

/** @param {Notice} alert */
export function alertLine({ id, addon, health, severity, summary, startsAt, endsAt, resolution }) {
  return h("p", { class: "line alert", "data-key": id },
    h("span", { class: "marked reason", ...tone(health) }, severity),
    addon ? h("a", { href: addonLink(addon) }, summary) : h("span", {}, summary),
    h("span", { class: "quiet end" },
      endsAt ? `${clock(startsAt)} to ${clock(endsAt)}, ${resolution ? ENDINGS[resolution] : "ended"}` : ["firing ", lasted(startsAt)],
    ),
  );
}

/** @param {Notice} alert one whose cause no cluster has now */
export function lingeringAlert(alert) {
  return h("div", { class: "cause card lingering", "data-key": alert.id, ...tone(alert.health) },
    h("p", {}, h("b", {}, "Still firing. "), "Its cause is gone for now, but not for long enough to rule out flapping."),
    alertLine(alert),
  );
}
