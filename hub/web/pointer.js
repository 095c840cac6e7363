// Keeping what the reader points at in its place, while the page changes around it.

import { byId } from "./dom.js";

/** A longer press holds up no news, and its target is kept in place as for any pointer. */
const LONGEST_PRESS_MS = 1000;
/** A pointer that has rested for longer is parked, and must not scroll news out of sight. */
const AIMING_MS = 3000;

/** @type {{ x: number, y: number, at: number } | undefined} */
let pointer;
let pressEnded = Promise.resolve();
/** @type {() => void} */
let endPress = () => undefined;

/** @param {PointerEvent} event */
function track({ clientX, clientY }) {
  pointer = { x: clientX, y: clientY, at: performance.now() };
}

/** @param {PointerEvent} event */
function release({ pointerType }) {
  if (pointerType === "touch") pointer = undefined;
  // The click comes after the release.
  setTimeout(endPress, 50);
}

addEventListener("pointermove", track);
addEventListener("pointerdown", (event) => {
  track(event);
  pressEnded = new Promise((resume) => {
    endPress = resume;
    setTimeout(resume, LONGEST_PRESS_MS);
  });
});
addEventListener("pointerup", release);
addEventListener("pointercancel", release);
document.documentElement.addEventListener("pointerleave", () => {
  pointer = undefined;
});

/**
 * The element under the pointer that `selector` matches.
 * @param {string} selector
 */
export function pointedAt(selector) {
  const element = pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest(selector);
  return element instanceof HTMLElement ? element : undefined;
}

/**
 * Draws once no press is under way, and scrolls so that what is aimed at has not moved.
 * @param {AbortSignal} signal once it is aborted, nothing is drawn
 * @param {() => void} redraw
 */
export async function drawSteadily(signal, redraw) {
  await pressEnded;
  if (signal.aborted) return;
  const isAiming = pointer && performance.now() - pointer.at < AIMING_MS;
  const target = isAiming ? pointedAt("main [data-key]") : undefined;
  const before = target?.getBoundingClientRect().top ?? 0;
  redraw();
  if (target?.isConnected) byId("view").scrollTop += target.getBoundingClientRect().top - before;
}

/**
 * `items`, with each of `pins` at its index and the others in their order.
 * @template Item
 * @param {Item[]} items
 * @param {{ item: Item, index: number }[]} pins
 */
export function withPins(items, pins) {
  const pinned = items.filter((item) => pins.every((pin) => pin.item !== item));
  for (const { item, index } of pins.toSorted((a, b) => a.index - b.index)) pinned.splice(index, 0, item);
  return pinned;
}

/**
 * New children for `list`, among which the one under the pointer keeps its position.
 * @param {HTMLElement} list
 * @param {HTMLElement[]} children
 */
export function keepingPointedChild(list, children) {
  const [pointed, present] = [pointedAt("main *"), [...list.children]];
  const index = present.findIndex((child) => child.contains(pointed ?? null));
  const item = children.find((child) => child.dataset.key === present[index]?.getAttribute("data-key"));
  return withPins(children, item ? [{ item, index }] : []);
}
