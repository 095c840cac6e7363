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
export function tone(health, stale = false, awaited = false) {
  return { "data-health": health, "data-stale": stale, "data-awaited": awaited };
}

/** @param {Health} health */
export function badge(health, stale = false) {
  return h("span", { class: "badge marked", ...tone(health, stale) }, stale ? `${health}, stale` : health);
}

/**
 * How many are Healthy and heard now.
 * @param {Tally} tally
 */
export function healthyNow({ counts, staleCounts }) {
  return counts.Healthy - (staleCounts?.Healthy ?? 0);
}

/**
 * Each health that some have, worst first, with the stale ones apart.
 * @param {Tally} tally
 */
function shares({ counts, staleCounts }) {
  const all = HEALTHS.flatMap((health) => {
    const stale = staleCounts?.[health] ?? 0;
    return [{ health, stale: true, count: stale }, { health, stale: false, count: counts[health] - stale }];
  });
  return all.filter(({ count }) => count > 0);
}

/** @param {Tally} tally */
export function inWords(tally) {
  return shares(tally).map(({ health, stale, count }) => `${number(count)} ${stale ? `stale (last ${health})` : health}`).join(", ") || "none";
}

/**
 * A stacked bar, in which even one of thousands shows.
 * @param {Tally} tally
 */
export function bar(tally, unknownAreAwaited = false) {
  const words = inWords(tally);
  return h("span", { class: "bar", role: "img", "aria-label": words, title: words },
    shares(tally).map(({ health, stale, count }) => h("i", { ...tone(health, stale, unknownAreAwaited && health === "Unknown"), "--share": count })),
  );
}

/**
 * Whether all that is Unknown is only waiting for agents, after the hub was away.
 * @param {Fleet} fleet
 */
export function onlyAwaited({ counts, awaited }) {
  return awaited > 0 && awaited >= counts.Unknown;
}
