// A part of a view that is costly to read. It loads beside the view, and rests in proportion.

import { messageOf } from "./api.js";
import { drawSteadily } from "./pointer.js";

const REST_PER_WORK = 4;

/**
 * @param {HTMLElement} element marked as busy while it shows the answer for another address
 * @param {(why: string) => void} showFailure
 */
export function panelLoader(element, showFailure) {
  /** @type {AbortSignal | undefined} */
  let loadedFor;
  let restedAt = 0;

  /**
   * @param {AbortSignal} signal a new one means a new address
   * @param {() => Promise<() => void>} read asks the hub, and gives what draws the answer
   */
  async function load(signal, read) {
    if (signal.aborted || (signal === loadedFor && performance.now() < restedAt)) return;
    if (signal !== loadedFor) element.ariaBusy = "true";
    [loadedFor, restedAt] = [signal, Infinity];
    const began = performance.now();
    let worked = 0;
    const show = await read().then(
      (showAnswer) => {
        worked = performance.now() - began;
        return showAnswer;
      },
      (/** @type {unknown} */ error) => () => {
        showFailure(messageOf(error));
      },
    );
    await drawSteadily(signal, () => {
      show();
      element.ariaBusy = null;
      // A hub that was suspended took long without working.
      restedAt = performance.now() + Math.min(15_000, REST_PER_WORK * worked);
    });
  }

  return /** @type {(...given: Parameters<typeof load>) => void} */ ((signal, read) => void load(signal, read));
}
