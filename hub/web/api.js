// Requests to the hub, with the bearer token.

import { queryString } from "./route.js";

const TOKEN_KEY = "vitals.token";
/** A hub that takes longer than this over a view counts as lost. */
const ANSWER_MS = 8000;

/** An answer that is not a success. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function hasToken() {
  return localStorage.getItem(TOKEN_KEY) !== null;
}

/** @param {string} token */
export function keepToken(token) {
  // A header cannot carry other characters, and a token that had them must be refused, not unsent.
  localStorage.setItem(TOKEN_KEY, token.trim().replace(/[^ -~]/g, "?"));
}

export function forgetToken() {
  localStorage.removeItem(TOKEN_KEY);
}

/**
 * @param {string[]} path the segments below /api/v1
 * @param {Query} query
 * @param {AbortSignal} signal
 */
export async function request(path, query, signal) {
  // Relative, so that a proxy may serve the hub below a prefix.
  const url = `api/v1/${path.map(encodeURIComponent).join("/")}${queryString(query)}`;
  const headers = { Authorization: `Bearer ${localStorage.getItem(TOKEN_KEY) ?? ""}` };
  const response = await fetch(url, { headers, signal, cache: "no-store" });
  if (response.ok) return response;
  /** @type {Promise<{ error?: { message?: string } } | null>} */
  const body = response.json().catch(() => null);
  throw new Refusal(response.status, (await body)?.error?.message ?? `HTTP ${String(response.status)}`);
}

/**
 * @param {string[]} path
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<unknown>}
 */
async function get(path, query, signal, patienceMs = ANSWER_MS) {
  const response = await request(path, query, AbortSignal.any([signal, AbortSignal.timeout(patienceMs)]));
  return response.json();
}

/** @type {(query: Query, signal: AbortSignal) => Promise<Fleet>} */
export const getFleet = (query, signal) => /** @type {Promise<Fleet>} */ (get(["fleet"], query, signal));

/** @type {(addon: string, query: Query, signal: AbortSignal) => Promise<Explanation>} */
export const getExplanation = (addon, query, signal) =>
  /** @type {Promise<Explanation>} */ (get(["addons", addon, "explain"], query, signal));

/** @type {(addon: string, query: Query, signal: AbortSignal) => Promise<AddonHistory>} */
export const getHistory = (addon, query, signal) =>
  /** @type {Promise<AddonHistory>} */ (get(["addons", addon, "history"], query, signal, 60_000));

/** @type {(cluster: string, signal: AbortSignal) => Promise<ClusterView>} */
export const getCluster = (cluster, signal) => /** @type {Promise<ClusterView>} */ (get(["clusters", cluster], {}, signal));

/** @type {(cluster: string, signal: AbortSignal) => Promise<Page<Verdict>>} */
export const getVerdicts = (cluster, signal) =>
  /** @type {Promise<Page<Verdict>>} */ (get(["clusters", cluster, "addons"], { limit: 10_000 }, signal));
