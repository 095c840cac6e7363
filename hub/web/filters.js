// The fleet's filters: what the address says, and the form that changes it.

import { draw, h } from "./dom.js";
import { HEALTHS } from "./health.js";
import { currentRoute, fleetLink, routeOf } from "./route.js";

const TYPING_MS = 250;

/**
 * @param {Filters} query
 * @returns {Filters}
 */
export function filtersOf({ selector, health, stale, addon, search }) {
  const spelled = (/** @type {string} */ word) => HEALTHS.find((each) => each.toLowerCase() === word.trim().toLowerCase()) ?? word;
  return { selector, health: health?.split(",").map(spelled).join(","), stale, addon, search };
}

/**
 * @param {HTMLElement} counts holds the links that filter by health
 * @param {() => void} navigate follows an address that was changed
 */
export function filterForm(counts, navigate) {
  const search = h("input", { type: "search", name: "search", placeholder: "Find a cluster  ( / )", "aria-label": "Part of a cluster’s name" });
  const selector = h("input", { type: "search", name: "selector", placeholder: "Labels, such as env=prod,region in (eu,us)", "aria-label": "Label selector", spellcheck: "false", autocapitalize: "none" });
  const summary = h("p", { class: "quiet end answer" });
  const element = h("form", { class: "filters", role: "search" }, search, selector, h("button", { type: "submit" }, "Filter"), summary);
  /** The address that the boxes agree with. */
  let shownAddress = "";
  /** The address that typing a name made. More typing replaces it, so that Back undoes the whole name. */
  let typedAddress = "";
  let typing = 0;

  /** @param {Filters} changes */
  function apply(changes, isTyped = false) {
    clearTimeout(typing);
    const address = fleetLink(filtersOf({ ...currentRoute().query, ...changes }));
    if (!element.isConnected || address === location.hash) return;
    if (isTyped && location.hash === typedAddress) history.replaceState(history.state, "", address);
    else history.pushState(null, "", address);
    [shownAddress, typedAddress] = [location.hash, isTyped ? location.hash : ""];
    navigate();
  }
  const typed = () => ({ search: search.value.trim(), selector: selector.value.trim() });

  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => {
      apply({ search: typed().search }, true);
    }, TYPING_MS);
  });
  // Half a selector is seldom a valid one, so it waits for Enter or for a count.
  selector.addEventListener("input", () => {
    if (!selector.value) apply(typed());
  });
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    apply(typed());
  });
  counts.addEventListener("click", (event) => {
    const count = event.target instanceof Element && event.target.closest(".count");
    if (!(count instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const { health, stale } = routeOf(count.hash).query;
    apply({ ...typed(), health, stale });
  });

  return {
    element,
    /** @param {Filters} filters of the present address */
    fill(filters) {
      if (shownAddress === location.hash) return;
      clearTimeout(typing);
      [shownAddress, typedAddress] = [location.hash, ""];
      [search.value, selector.value] = [filters.search ?? "", filters.selector ?? ""];
    },
    /** @param {Child[]} children */
    summarise(...children) {
      draw(summary, children);
    },
  };
}
