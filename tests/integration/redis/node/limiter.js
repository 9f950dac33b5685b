// In each round, three clients together ask for more than a new user's limit.
// One more user's count runs throughout, so a lost or repeated request shows.
import assert from "node:assert/strict";
import { Redis } from "ioredis";
import { RateLimiterRedis, RateLimiterRes } from "rate-limiter-flexible";
import { serveRounds, url } from "./rounds.js";

const points = 5;
const newLimiter = () => new RateLimiterRedis({ storeClient: new Redis(url), points, duration: 3600 });
const limiters = [newLimiter(), newLimiter(), newLimiter()];

/**
 * @param {RateLimiterRedis} limiter
 * @param {string} user
 * @returns {Promise<{ admitted: boolean, count: number }>}
 */
async function ask(limiter, user) {
  try {
    return { admitted: true, count: (await limiter.consume(user)).consumedPoints };
  } catch (refusal) {
    if (!(refusal instanceof RateLimiterRes)) throw refusal;
    return { admitted: false, count: refusal.consumedPoints };
  }
}

let rounds = 0;
await serveRounds(async () => {
  const burst = await Promise.all([...limiters, ...limiters, ...limiters].map((limiter) => ask(limiter, `user-${rounds}`)));
  assert.equal(burst.filter((answer) => answer.admitted).length, points);

  const answers = await Promise.all(limiters.map((limiter) => ask(limiter, "regular")));
  const counts = limiters.map((_, i) => rounds * limiters.length + i + 1);
  assert.deepEqual(
    answers.toSorted((a, b) => a.count - b.count),
    counts.map((count) => ({ admitted: count <= points, count })),
  );
  rounds++;
});
