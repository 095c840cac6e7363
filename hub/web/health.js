// How health is shown: always by a shape or a word, as well as by colour.

import { h } from "./dom.js";
import { number } from "./format.js";

/** Worst first. @type {Health[]} */
export const HEALTHS = ["Degraded", "Missing", "Unknown", "Progressing", "Suspended", "Healthy"];

/** @type {Record<Connection, string>} */
export const CONNECTIONS = { Connected: "connected", Stale: "stale", Disconnected: "disconnected", NeverConnected: "never connected" };

/** @type {(a: { health: Health }, b: { health: Health }) => number} */
export const worstFirst = (a, b) => HEALTHS.indexOf(a.health) - HEALTHS.indexOf(b.health);

/** @param {Counts} counts */
export function total(counts) {
  return HEALTHS.reduce((sum, health) => sum + counts[health], 0);
}

/**
 * Of nothing at all, nothing is known.
 * @param {Counts} counts
 */
export function worst(counts) {
  return HEALTHS.find((health) => counts[health] > 0) ?? "Unknown";
}

/**
 * Whether someone should look: it is broken, or cannot be seen.
 * @param {Health} health
 */
export function needsAttention(health) {
  return HEALTHS.indexOf(health) <= HEALTHS.indexOf("Unknown");
}

/**
 * The attributes by which the style sheet gives an element its colour and its shape.
 * @param {Health} health
 */
export function tone(health, stale = false) {
  return { "data-health": health, "data-stale": stale };
}

/** @param {Health} health */
export function badge(health, stale = false) {
  return h("span", { class: "badge marked", ...tone(health, stale) }, stale ? `${health}, stale` : health);
}

/** @param {Counts} counts */
export function inWords(counts) {
  const present = HEALTHS.filter((health) => counts[health] > 0);
  return present.map((health) => `${number(counts[health])} ${health}`).join(", ") || "none";
}

/**
 * A stacked bar, in which even one of thousands shows.
 * @param {Counts} counts
 * @param {number} stale how many of them may be stale, which are taken out of the green
 */
export function bar(counts, stale) {
  const words = inWords(counts);
  const doubted = Math.min(stale, counts.Healthy);
  const part = (/** @type {Health} */ health, /** @type {number} */ count, isStale = false) =>
    count > 0 && h("i", { ...tone(health, isStale), "--share": count });
  return h("span", { class: "bar", role: "img", "aria-label": words, title: words },
    HEALTHS.map((health) =>
      health === "Healthy" ? [part(health, doubted, true), part(health, counts.Healthy - doubted)] : part(health, counts[health]),
    ),
  );
}
