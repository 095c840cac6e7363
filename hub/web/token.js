// The bearer token. One from a link is on trial, so that a bad link signs nobody out.

const TOKEN_KEY = "vitals.token";

/** @type {string | undefined} */
let onTrial;

export function currentToken() {
  return onTrial ?? localStorage.getItem(TOKEN_KEY);
}

/** @param {string} token */
export function offerToken(token) {
  // A header cannot carry other characters, and a token that had them must be refused, not unsent.
  onTrial = token.trim().replace(/[^ -~]/g, "?");
  if (localStorage.getItem(TOKEN_KEY) === null) acceptToken();
}

export function acceptToken() {
  if (onTrial !== undefined) localStorage.setItem(TOKEN_KEY, onTrial);
  onTrial = undefined;
}

/** Forgets the current token. If it was on trial, the one before is current again. */
export function dropToken() {
  if (onTrial === undefined) localStorage.removeItem(TOKEN_KEY);
  onTrial = undefined;
}
