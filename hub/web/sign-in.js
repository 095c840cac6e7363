import { h } from "./dom.js";

/**
 * @param {string} problem why the last token did not do, or empty
 * @param {(token: string) => void} onToken
 */
export function signInForm(problem, onToken) {
  const input = h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" });
  const form = h("form", { class: "sign-in card" },
    h("h1", {}, "Sign in"),
    problem && h("p", { class: "problem", role: "alert" }, problem),
    h("label", { for: "token" }, "Token"),
    input,
    h("button", { type: "submit" }, "Sign in"),
    h("p", { class: "quiet" },
      "A viewer’s token is enough: see ", h("code", {}, "vitals token --help"),
      ". The admin’s is in ", h("code", {}, "admin.yaml"), ", in the hub’s data directory. A hub with ", h("code", {}, "--kubernetes-auth"), " also takes a Kubernetes token."),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    onToken(input.value);
  });
  return form;
}
