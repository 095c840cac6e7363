import { messageOf } from "./api.js";
import { h } from "./dom.js";
import { beginSignOn, signOnAddress } from "./sign-on.js";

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
  void offerSignOn(form);
  return form;
}

/** @param {HTMLFormElement} form */
async function offerSignOn(form) {
  const place = form.querySelector("label");
  try {
    const address = await signOnAddress();
    if (!address) return;
    const button = h("button", { type: "button", id: "sign-on" }, "Sign in with single sign-on");
    button.addEventListener("click", () => void beginSignOn(address));
    place?.before(button);
  } catch (error) {
    place?.before(h("p", { class: "quiet" }, `Single sign-on is not on offer: ${messageOf(error)}.`));
  }
}
