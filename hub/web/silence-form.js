// Making and ending silences. The form is a dialog outside the view, which no refresh disturbs.

import { createSilence, deleteSilence, messageOf } from "./api.js";
import { draw, h } from "./dom.js";
import { showNotice } from "./status.js";

/** @param {{ addon?: string, cluster?: string, selector?: string | undefined }} scope what the form begins with */
export function silenceButton({ addon, cluster, selector }) {
  return h("button", { type: "button", class: "for-writers end", "data-silences": true, "data-addon": addon, "data-cluster": cluster, "data-selector": selector }, "Silence…");
}

/**
 * Makes every button that begins or ends a silence work.
 * @param {() => void} onChange
 */
export function offerSilencing(onChange) {
  document.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    const { silences, endsSilence } = target.dataset;
    if (silences !== undefined) openForm(target.dataset, onChange);
    if (endsSilence === undefined) return;
    deleteSilence(endsSilence).then(onChange, (/** @type {unknown} */ error) => {
      showNotice(`The silence ${endsSilence} was not ended: ${messageOf(error)}.`);
    });
  });
}

/**
 * @param {DOMStringMap} scope
 * @param {() => void} onChange
 */
function openForm(scope, onChange) {
  const addons = h("input", { name: "addons", value: scope.addon, placeholder: "Every addon, and the loss of a cluster" });
  const cluster = h("input", { name: "cluster", value: scope.cluster, placeholder: "Any cluster" });
  const selector = h("input", { name: "labels", value: scope.selector, placeholder: "Any labels" });
  const span = h("input", { name: "for", value: "2h", required: true });
  const comment = h("input", { name: "comment", required: true, autofocus: true });
  const problem = h("p", { class: "problem", role: "alert", hidden: true });
  const submit = h("button", { type: "submit" }, "Silence");
  const cancel = h("button", { type: "button" }, "Cancel");
  const form = h("form", { class: "stack", autocapitalize: "none" },
    h("h3", {}, "Silence alerts"),
    h("p", { class: "quiet" }, "A silence holds alerts back. It changes no health."),
    h("label", {}, "Addons, with commas between", addons),
    h("label", {}, "Cluster", cluster),
    h("label", {}, "Clusters’ labels", selector),
    h("label", {}, "For", span),
    h("label", {}, "Why", comment),
    problem,
    h("p", { class: "line" }, submit, cancel),
  );
  const dialog = h("dialog", { class: "card", "aria-label": "Silence alerts" }, form);

  async function send() {
    submit.disabled = true;
    try {
      await createSilence({
        addons: addons.value.split(/[\s,]+/).filter(Boolean),
        cluster: cluster.value.trim() || undefined,
        selector: selector.value.trim(),
        for: span.value.trim(),
        comment: comment.value,
      });
      dialog.close();
      onChange();
    } catch (error) {
      draw(problem, messageOf(error));
      [problem.hidden, submit.disabled] = [false, false];
    }
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    void send();
  });
  cancel.addEventListener("click", () => {
    dialog.close();
  });
  dialog.addEventListener("close", () => {
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
}
