// Keeping a view current: at once on a transition, and every few seconds besides, since going
// stale is no event.

import { request } from "./api.js";

const POLL_MS = 2000;
const LEAST_REST_MS = 500;
/** The hub pings every 5 s, so a stream that is silent for this long is dead. */
const SILENCE_MS = 15_000;
const RECONNECT_MS = 2000;

/**
 * Calls `refresh`, one call at a time, until `signal` is aborted.
 * @param {() => Promise<void>} refresh must not fail
 * @param {Query} events which transitions call for it
 * @param {AbortSignal} signal
 * @returns {() => void} asks for a call as soon as may be
 */
export function keepCurrent(refresh, events, signal) {
  let running = false;
  let due = 0;
  let restedAt = 0;
  let timer = 0;

  /** @param {number} time */
  function runBy(time) {
    due = Math.min(due, time);
    if (running || signal.aborted) return;
    clearTimeout(timer);
    timer = setTimeout(() => void run(), due - performance.now());
  }

  let transitions = 0;
  function onTransition() {
    transitions += 1;
    if (!running) runBy(restedAt);
  }

  async function run() {
    if (signal.aborted) return;
    const began = performance.now();
    const covered = transitions;
    [running, due] = [true, Infinity];
    await refresh();
    running = false;
    const now = performance.now();
    // However busy the fleet, a page leaves a slow hub alone for most of the time.
    restedAt = now + Math.min(POLL_MS, Math.max(LEAST_REST_MS, 4 * (now - began)));
    runBy(transitions > covered ? restedAt : now + POLL_MS);
  }

  void run();
  void follow(events, onTransition, signal);
  return () => {
    runBy(0);
  };
}

/**
 * Reads the event stream, by `fetch` since EventSource cannot send a header.
 * @param {Query} query
 * @param {() => void} onTransition
 * @param {AbortSignal} signal
 */
async function follow(query, onTransition, signal) {
  while (!signal.aborted) {
    // Polling goes on meanwhile, and it is what reports a hub as lost.
    await readStream(query, onTransition, signal).catch(() => undefined);
    await new Promise((resume) => setTimeout(resume, RECONNECT_MS * (1 + Math.random())));
  }
}

/**
 * @param {Query} query
 * @param {() => void} onTransition
 * @param {AbortSignal} signal
 */
async function readStream(query, onTransition, signal) {
  const silence = new AbortController();
  const giveUp = () => {
    silence.abort();
  };
  let watchdog = setTimeout(giveUp, SILENCE_MS);
  const response = await request(["events"], query, { signal: AbortSignal.any([signal, silence.signal]) });
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    clearTimeout(watchdog);
    watchdog = setTimeout(giveUp, SILENCE_MS);
    const text = unfinished + chunk.value;
    unfinished = text.slice(text.lastIndexOf("\n") + 1);
    if (/^event: ?(transition|reset)$/m.test(text)) onTransition();
  }
}
