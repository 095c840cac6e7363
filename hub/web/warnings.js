// Warnings: risks that alter no health.

import { h } from "./dom.js";
import { plural } from "./format.js";

/**
 * @param {Warning} warning
 * @param {Child} [place] where it holds
 */
export function warningLine({ reason, message }, place) {
  return h("p", { class: "warning" }, h("b", { class: "marked" }, reason), place && [" ", place], ": ", message);
}

/** @param {WarningCount} warning */
export function countedWarning(warning) {
  return warningLine(warning, `on ${plural(warning.clusters, "cluster")}`);
}
