// The address holds the view and its filters, so that any of them can be shared as a link.

export function currentRoute() {
  return routeOf(location.hash);
}

/**
 * @param {string} hash
 * @returns {Route}
 */
export function routeOf(hash) {
  const [path = "", ...search] = hash.slice(1).split("?");
  const query = Object.fromEntries(new URLSearchParams(search.join("?")));
  const [, view, name] = path.split("/");
  if ((view === "addons" || view === "clusters") && name) return { view, name, query };
  return { view: view === "history" || view === "versions" || view === "report" ? view : "fleet", name: "", query };
}

/**
 * `?a=b` with the values that are set, or nothing.
 * @param {Query} query
 */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs).toString()}` : "";
}

/** @param {Query} query */
export function fleetLink(query = {}) {
  return `#/${queryString(query)}`;
}

/**
 * @param {string} addon
 * @param {Query} query
 */
export function addonLink(addon, query = {}) {
  return `#/addons/${encodeURIComponent(addon)}${queryString(query)}`;
}

/**
 * @param {string} cluster
 * @param {Query} query
 */
export function clusterLink(cluster, query = {}) {
  return `#/clusters/${encodeURIComponent(cluster)}${queryString(query)}`;
}

/** @param {Query} query */
export function historyLink(query = {}) {
  return `#/history${queryString(query)}`;
}

/** @param {Query} query */
export function versionsLink(query = {}) {
  return `#/versions${queryString(query)}`;
}

/** @param {Query} query */
export function reportLink(query = {}) {
  return `#/report${queryString(query)}`;
}

/** Removes a `#token=…` from the address, and gives the token. */
export function takeToken() {
  if (!location.hash.startsWith("#token=")) return undefined;
  // In a fragment, a plus is itself.
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  history.replaceState(null, "", fleetLink());
  return token ?? undefined;
}
