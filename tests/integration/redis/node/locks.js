// In each round, three clients contend for a lock on two keys, one in each group.
// Another lock is held throughout, so a move or a failover that dropped it cannot go unseen.
import assert from "node:assert/strict";
import { Redis } from "ioredis";
import Redlock from "redlock";
import { serveRounds, url } from "./rounds.js";

// No lock may run out during the test, because that would rightly let in a second holder.
const hour = 3600_000;

/**
 * @param {Redlock.Options} [options]
 * @returns {Redlock}
 */
function newRedlock(options) {
  // The types of redlock 4 describe an older ioredis.
  const client = /** @type {Redlock.CompatibleRedisClient} */ (/** @type {unknown} */ (new Redis(url)));
  // Without this, redlock would take an error for a lock that is held.
  return new Redlock([client], options).on("clientError", assert.ifError);
}

const store = new Redis(url);
const contenders = [newRedlock(), newRedlock(), newRedlock()];
const intruder = newRedlock({ retryCount: 0 });
const always = ["always", "without-end"];
await newRedlock().lock(always, hour);

let holders = 0;

/**
 * @param {Redlock} redlock
 * @returns {Promise<void>}
 */
async function takeTurn(redlock) {
  const lock = await redlock.lock(["folder", "printer"], hour).catch((/** @type {unknown} */ error) => {
    // It gives up after about two seconds, which another's turn may take during a failover.
    if (!(error instanceof Redlock.LockError)) throw error;
  });
  if (!lock) return takeTurn(redlock);
  assert.equal(++holders, 1, "the lock is held twice");
  // Some work gives the others time to barge in.
  await store.incr("pages");
  await lock.extend(hour);
  holders--;
  await lock.unlock();
}

await serveRounds(async () => {
  await Promise.all(contenders.map(takeTurn));
  for (const key of always) {
    await assert.rejects(intruder.lock(key, hour), Redlock.LockError);
  }
});
