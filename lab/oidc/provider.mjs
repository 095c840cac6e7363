// An OpenID Connect provider on loopback: `node provider.mjs PORT`. Each start has a new key.
// Anyone may sign on by any name, and is then in the one group of that name.

import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import Provider, { interactionPolicy } from "oidc-provider";

const port = Number(process.argv[2]);

/** @type {(id: string) => import("oidc-provider").ClientMetadata} */
const client = (id) => ({
  client_id: id,
  // This lets it come back to any port of loopback.
  application_type: "native",
  redirect_uris: ["http://127.0.0.1/"],
  grant_types: ["authorization_code", "urn:ietf:params:oauth:grant-type:device_code"],
  token_endpoint_auth_method: "none",
});

/**
 * The provider's own pages fetch fonts from elsewhere.
 * @param {string} body
 */
const page = (body) => `<!doctype html><link rel="icon" href="data:,"><body>${body}</body>`;

const policy = interactionPolicy.base();
policy.get("login")?.checks.add(new interactionPolicy.Check("each_time", "it asks each time", (ctx) => !ctx.oidc.result?.login));

const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const provider = new Provider(`http://127.0.0.1:${String(port)}`, {
  clients: [client("vitals"), client("other"), { ...client("confidential"), token_endpoint_auth_method: "client_secret_post", client_secret: "secret" }],
  jwks: { keys: [{ ...key, kid: randomUUID() }] },
  cookies: { keys: [randomUUID()] },
  claims: { email: ["email"], groups: ["groups"] },
  conformIdTokenClaims: false,
  findAccount: (_, name) => ({ accountId: name, claims: () => ({ sub: name, email: `${name}@example.com`, groups: [name] }) }),
  interactions: { policy },
  renderError(ctx, out) {
    ctx.body = page(out.error);
  },
  features: {
    devInteractions: { enabled: false },
    deviceFlow: {
      enabled: true,
      userCodeInputSource(ctx, form) {
        ctx.body = page(form);
      },
      userCodeConfirmSource(ctx, form) {
        ctx.body = page(`${form}<button id="confirm" form="op.deviceConfirmForm">Confirm</button>`);
      },
      successSource(ctx) {
        ctx.body = page(`<p id="confirmed">Confirmed</p>`);
      },
    },
  },
});

/** @type {(request: import("node:http").IncomingMessage, response: import("node:http").ServerResponse) => Promise<void>} */
const signOn = async (request, response) => {
  const { params } = await provider.interactionDetails(request, response);
  const accountId = new URLSearchParams(await text(request)).get("user");
  if (!accountId) {
    response.setHeader("Content-Type", "text/html").end(page(`<form method="post"><label for="user">User</label><input id="user" name="user"></form>`));
    return;
  }
  const grant = new provider.Grant({ accountId, clientId: String(params.client_id) });
  grant.addOIDCScope(String(params.scope));
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
};

const answer = provider.callback();
createServer((request, response) => {
  if (request.url?.startsWith("/interaction/")) signOn(request, response).catch((/** @type {unknown} */ error) => response.end(String(error)));
  else void answer(request, response);
}).listen(port, "127.0.0.1");
