// A form whose fields are the query of the address, so that what it shows can be shared as a link.

import { h } from "./dom.js";

/** @typedef {{ name: string, label: string, example: string }} Field */

export const SPLIT_AND_SELECT = [
  { name: "by", label: "By label", example: "region" },
  { name: "selector", label: "Clusters", example: "env=prod" },
];

/**
 * @param {Field[]} fields
 * @param {(query: Query) => string} link
 */
export function queryForm(fields, link) {
  const inputs = fields.map(({ name, example }) => h("input", { name, placeholder: example, autocomplete: "off", spellcheck: "false" }));
  const form = h("form", { class: "query" },
    fields.map(({ label }, at) => h("label", {}, label, inputs[at])),
    h("button", { type: "submit" }, "Show"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = link(Object.fromEntries(inputs.map(({ name, value }) => [name, value.trim()])));
  });
  let shown = "";
  return {
    element: form,
    /**
     * Leaves what is being typed alone, until the address changes. Gives the part of `query` that it knows.
     * @param {Record<string, string>} query
     * @returns {Filters}
     */
    show(query) {
      if (shown !== link(query)) for (const input of inputs) input.value = query[input.name] ?? "";
      shown = link(query);
      return Object.fromEntries(fields.map(({ name }) => [name, query[name]]));
    },
  };
}
