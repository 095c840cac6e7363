// A silence in words: what it covers, when, and who made it.

import { h } from "./dom.js";
import { clock } from "./format.js";

/** @param {Silence} silence */
export function silenceLine({ metadata: { name }, spec, status }) {
  const { state, startsAt, endsAt, createdBy, source } = status;
  const times = [state === "Pending" && startsAt && `from ${clock(startsAt)}`, endsAt && `until ${clock(endsAt)}`, spec.schedule && `(recurs at ${spec.schedule})`];
  return h("p", { class: "line silence", "data-key": name },
    h("b", {}, name),
    h("span", {}, `${spec.addons?.join(", ") ?? "Every addon"} on ${clustersInWords(spec.clusters)}`),
    h("span", { class: "quiet" }, `by ${createdBy}`, spec.comment && `: ${spec.comment}`),
    h("span", { class: "quiet end" }, times.filter(Boolean).join(" ")),
    source === "crd"
      ? h("span", { class: "note" }, "defined in Kubernetes")
      : h("button", { type: "button", class: "for-writers", "data-ends-silence": name }, spec.schedule ? "End for good" : "End"),
  );
}

/** @param {Selector} selector */
function clustersInWords({ matchLabels = {}, matchExpressions = [] } = {}) {
  const terms = [
    ...Object.entries(matchLabels).map(([key, value]) => (key === "vitals.dev/cluster" ? value : `${key}=${value}`)),
    ...matchExpressions.map(({ key, operator, values }) => `${key} ${operator}${values ? ` (${values.join(", ")})` : ""}`),
  ];
  return terms.join(", ") || "every cluster";
}
