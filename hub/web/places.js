// Where the reader was in each entry of the browser's history, so that Back returns there.

import { byId } from "./dom.js";

const ENTRIES_KEPT = 20;

/** @type {Map<unknown, { view: View, restore: () => void }>} */
const places = new Map();

/** Identifies the present entry of the browser's history. */
export function currentEntry() {
  /** @type {unknown} */
  const known = history.state;
  if (typeof known === "number") return known;
  const entry = Math.random();
  history.replaceState(entry, "");
  return entry;
}

/**
 * @param {number} entry
 * @param {View} view
 */
export function rememberPlace(entry, view) {
  const main = byId("view");
  const [top, focused, restoreView] = [main.scrollTop, document.activeElement, view.bookmark?.()];
  const restore = () => {
    restoreView?.();
    main.scrollTop = top;
    if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
  };
  places.delete(entry);
  places.set(entry, { view, restore });
  if (places.size > ENTRIES_KEPT) places.delete(places.keys().next().value);
}

/** @param {number} entry */
export function placeOf(entry) {
  return places.get(entry);
}

export function forgetPlaces() {
  places.clear();
}
