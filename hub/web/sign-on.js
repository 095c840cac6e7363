// Single sign-on, by an authorization code with PKCE. The hub redeems the code.

import { messageOf, request } from "./api.js";

const PENDING_KEY = "vitals.sign-on";

/** @typedef {{ state: string, verifier: string, hash: string }} Pending */

/** Where to begin, or nothing if the hub has no single sign-on. */
export async function signOnAddress() {
  /** @type {Promise<{ authorizationUrl: string | null }>} */
  const offer = (await request(["login"], {}, {})).json();
  return (await offer).authorizationUrl;
}

/** @param {string} address */
export async function beginSignOn(address) {
  const secret = () => base64url(crypto.getRandomValues(new Uint8Array(32)));
  /** @type {Pending} */
  const pending = { state: secret(), verifier: secret(), hash: location.hash };
  sessionStorage.setItem(PENDING_KEY, JSON.stringify(pending));
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(pending.verifier));
  const url = new URL(address);
  const own = { redirect_uri: here(), state: pending.state, code_challenge: base64url(new Uint8Array(digest)), code_challenge_method: "S256" };
  for (const [name, value] of Object.entries(own)) url.searchParams.set(name, value);
  location.assign(url);
}

/** Whether the provider has sent the browser back here. */
export function isReturning() {
  return new URLSearchParams(location.search).has("state");
}

/**
 * Goes back to the view from which the sign-on began.
 * @returns {Promise<{ token: string } | { problem: string }>}
 */
export async function finishSignOn() {
  const answer = new URLSearchParams(location.search);
  /** @type {unknown} */
  const stored = JSON.parse(sessionStorage.getItem(PENDING_KEY) ?? "null");
  const pending = /** @type {Pending | null} */ (stored);
  sessionStorage.removeItem(PENDING_KEY);
  history.replaceState(null, "", here() + (pending?.hash ?? ""));
  // Otherwise a link could sign someone on as someone else.
  if (pending?.state !== answer.get("state")) return { problem: "That sign-on did not begin in this tab. Try again." };
  const code = answer.get("code");
  if (!code) return { problem: `The provider refused: ${answer.get("error_description") ?? answer.get("error") ?? "it gave no reason"}.` };
  try {
    const body = JSON.stringify({ code, codeVerifier: pending.verifier, redirectUri: here() });
    /** @type {Promise<{ session: { token: string } }>} */
    const login = (await request(["login"], {}, { method: "POST", body })).json();
    return { token: (await login).session.token };
  } catch (error) {
    return { problem: `The hub does not accept the sign-on: ${messageOf(error)}.` };
  }
}

/** Makes the current token useless, to whoever may have copied it too. */
export function endSignOn() {
  void request(["logout"], {}, { method: "POST" }).catch(() => undefined);
}

function here() {
  return location.origin + location.pathname;
}

/** @param {Uint8Array} bytes */
function base64url(bytes) {
  return btoa(String.fromCharCode(...bytes)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
