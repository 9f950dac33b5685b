// Logs a user in and out in each round. One more stays logged in throughout.
import assert from "node:assert/strict";
import { once } from "node:events";
import { RedisStore } from "connect-redis";
import express from "express";
import session from "express-session";
import { createClient } from "redis";
import { serveRounds, url } from "./rounds.js";

/** @typedef {session.Session & { user?: string }} Login */

const store = new RedisStore({ client: await createClient({ url }).connect() });
const app = express();
// These two settings are those of connect-redis's README. Leaving them out is deprecated.
app.use(session({ store, secret: "only a test", resave: false, saveUninitialized: false }));
app.get("/login/:user", (request, response) => {
  /** @type {Login} */ (request.session).user = request.params.user;
  response.send(request.params.user);
});
app.get("/logout", (request, response, next) => {
  request.session.destroy((error) => (error ? next(error) : response.send("")));
});
app.get("/", (request, response) => {
  response.send(/** @type {Login} */ (request.session).user ?? "");
});
const server = app.listen(0, "127.0.0.1");
await once(server, "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());

/**
 * Checks whom the site takes a cookie's bearer for, and returns any new cookie.
 * @param {string} path
 * @param {string} cookie
 * @param {string} user
 * @returns {Promise<string>}
 */
async function visit(path, cookie, user) {
  const response = await fetch(`http://127.0.0.1:${port}${path}`, { headers: { cookie } });
  assert.deepEqual([path, response.status, await response.text()], [path, 200, user]);
  return response.headers.get("set-cookie")?.split(";")[0] ?? "";
}

const regular = await visit("/login/alice", "", "alice");
await serveRounds(async () => {
  const guest = await visit("/login/zoe", "", "zoe");
  await visit("/", guest, "zoe");
  await visit("/logout", guest, "");
  await visit("/", guest, "");
  await visit("/", regular, "alice");
});
