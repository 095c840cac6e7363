// Numbers and times, as people read them.

import { h } from "./dom.js";

/**
 * Made when first needed, since the first use of `Intl` takes tens of milliseconds.
 * @type {Intl.DateTimeFormat | undefined}
 */
let clockFormat;

/** How far the hub's clock is ahead of the browser's. */
let hubAheadMs = 0;

/** @param {string} now the hub's clock, as just read */
export function setHubTime(now) {
  hubAheadMs = Date.parse(now) - Date.now();
}

export function hubTime() {
  return Date.now() + hubAheadMs;
}

/** @param {number} count a whole number */
export function number(count) {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Rounded down, so that only all of it reads as 100%.
 * @param {number} share from 0 to 1
 */
export function percent(share) {
  return `${String(Math.floor(share * 10_000) / 100)}%`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const whole = (/** @type {number} */ unit) => number(Math.floor(Math.max(0, seconds) / unit));
  if (seconds < 120) return `${whole(1)} s`;
  if (seconds < 2 * 3600) return `${whole(60)} min`;
  if (seconds < 2 * 86_400) return `${whole(3600)} h`;
  return `${whole(86_400)} days`;
}

/** @param {Date | string} instant */
export function clock(instant) {
  clockFormat ??= new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
  return clockFormat.format(new Date(instant));
}

/**
 * How long something has lasted, by the hub's clock.
 * @param {string} since
 */
export function lasted(since) {
  const seconds = (hubTime() - Date.parse(since)) / 1000;
  return h("time", { datetime: since, title: `since ${clock(since)}` }, `for ${duration(seconds)}`);
}
