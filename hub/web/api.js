// Requests to the hub, with the bearer token.

import { setHubTime } from "./format.js";
import { queryString } from "./route.js";
import { currentToken } from "./token.js";

/** A hub that takes longer than this over a view counts as lost. */
const ANSWER_MS = 8000;
const COSTLY_ANSWER_MS = 60_000;

/** An answer that is not a success. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {ErrorBody | null} body
   */
  constructor(status, body) {
    const { code, reason, message } = body?.error ?? {};
    super(message ?? `HTTP ${String(status)}`);
    this.status = status;
    /** What a proxy answers says nothing about the token or the fleet. */
    this.isHubs = code === status && reason !== undefined && !this.message.startsWith("no such route");
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Refusal ? error.message : "the hub does not answer";
}

/**
 * For `catch`: gives nothing where the hub has no such addon or cluster.
 * @param {unknown} error
 */
export function unlessAbsent(error) {
  if (error instanceof Refusal && error.isHubs && error.status === 404) return undefined;
  throw error;
}

/**
 * @param {string[]} path the segments below /api/v1
 * @param {Query} query
 * @param {RequestInit} options
 */
export async function request(path, query, options) {
  // Relative, so that a proxy may serve the hub below a prefix.
  const url = `api/v1/${path.map(encodeURIComponent).join("/")}${queryString(query)}`;
  const headers = new Headers({ Authorization: `Bearer ${currentToken() ?? ""}` });
  if (options.body) headers.set("Content-Type", "application/json");
  const response = await fetch(url, { ...options, headers, cache: "no-store" });
  if (response.ok) return response;
  /** @type {Promise<ErrorBody | null>} */
  const body = response.json().catch(() => null);
  throw new Refusal(response.status, await body);
}

/**
 * @param {string[]} path
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<unknown>}
 */
async function get(path, query, signal) {
  const response = await request(path, query, { signal: AbortSignal.any([signal, AbortSignal.timeout(ANSWER_MS)]) });
  return response.json();
}

/** @type {Map<string | undefined, Promise<unknown>>} */
const latestOfRoute = new Map();

/**
 * Waits for the last request of its kind. That is never aborted, since the hub would work on.
 * @param {string[]} path
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<unknown>}
 */
function getInTurn(path, query, signal) {
  const ask = async () => {
    signal.throwIfAborted();
    const response = await request(path, query, { signal: AbortSignal.timeout(COSTLY_ANSWER_MS) });
    return /** @type {Promise<unknown>} */ (response.json());
  };
  const answer = Promise.resolve(latestOfRoute.get(path.at(-1))).then(ask, ask);
  latestOfRoute.set(path.at(-1), answer);
  return answer;
}

/** @type {(query: Query, signal: AbortSignal) => Promise<Fleet>} */
export const getFleet = async (query, signal) => {
  const fleet = /** @type {Fleet} */ (await get(["fleet"], query, signal));
  setHubTime(fleet.now);
  return fleet;
};

/** @type {(cluster: string, addon: string | undefined, signal: AbortSignal) => Promise<FleetCluster | undefined>} */
export const getRow = async (cluster, addon, signal) =>
  (await getFleet({ selector: `vitals.dev/cluster=${cluster}`, addon }, signal)).clusters[0];

/** @type {(query: Query, signal: AbortSignal) => Promise<FleetExplanation>} */
export const getProblems = (query, signal) => /** @type {Promise<FleetExplanation>} */ (getInTurn(["explain"], query, signal));

/** @type {(addon: string, query: Query, signal: AbortSignal) => Promise<Explanation>} */
export const getExplanation = (addon, query, signal) =>
  /** @type {Promise<Explanation>} */ (get(["addons", addon, "explain"], query, signal));

/** @type {(addon: string, query: Query, signal: AbortSignal) => Promise<AddonHistory>} */
export const getHistory = (addon, query, signal) =>
  /** @type {Promise<AddonHistory>} */ (getInTurn(["addons", addon, "history"], query, signal));

/** @type {(query: Query, signal: AbortSignal) => Promise<FleetHistory>} */
export const getFleetHistory = (query, signal) => /** @type {Promise<FleetHistory>} */ (getInTurn(["history"], query, signal));

/** @type {(query: Query, signal: AbortSignal) => Promise<Page<VersionView>>} */
export const getVersions = (query, signal) => /** @type {Promise<Page<VersionView>>} */ (getInTurn(["versions"], query, signal));

/** @type {(query: Query, signal: AbortSignal) => Promise<FleetReport>} */
export const getReport = (query, signal) => /** @type {Promise<FleetReport>} */ (getInTurn(["report"], query, signal));

/** @type {(cluster: string, signal: AbortSignal) => Promise<ClusterView>} */
export const getCluster = (cluster, signal) => /** @type {Promise<ClusterView>} */ (get(["clusters", cluster], {}, signal));

/** @type {(cluster: string, signal: AbortSignal) => Promise<Page<Verdict>>} */
export const getVerdicts = (cluster, signal) =>
  /** @type {Promise<Page<Verdict>>} */ (get(["clusters", cluster, "addons"], { limit: 10_000 }, signal));

/** @type {(query: Query, signal: AbortSignal) => Promise<Page<Notice>>} */
export const getAlerts = (query, signal) => /** @type {Promise<Page<Notice>>} */ (getInTurn(["alerts"], query, signal));

/** @type {(signal: AbortSignal) => Promise<Page<Silence>>} */
export const getSilences = (signal) => /** @type {Promise<Page<Silence>>} */ (get(["silences"], { limit: 10_000 }, signal));

/** @type {(signal: AbortSignal) => Promise<Caller>} */
export const getCaller = (signal) => /** @type {Promise<Caller>} */ (get(["whoami"], {}, signal));

/** @param {SilenceRequest} silence */
export function createSilence(silence) {
  return request(["silences"], {}, { method: "POST", body: JSON.stringify(silence), signal: AbortSignal.timeout(ANSWER_MS) });
}

/** @param {string} name */
export function deleteSilence(name) {
  return request(["silences", name], {}, { method: "DELETE", signal: AbortSignal.timeout(ANSWER_MS) });
}
