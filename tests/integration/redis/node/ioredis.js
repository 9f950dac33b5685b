// Uses the server at the given URL, and prints nothing unless that goes wrong.
import assert from "node:assert/strict";
import { Redis } from "ioredis";
import { url } from "./rounds.js";

const client = new Redis(url);

assert.equal(await client.set("a", "1"), "OK");
assert.equal(await client.set("a", "2", "NX"), null);
assert.equal(await client.set("a", "0", "EX", 3600), "OK");
assert.deepEqual(await client.multi().incr("a").exec(), [[null, 1]]);
await client.pipeline(Array.from({ length: 100 }, () => ["incr", "z"])).exec();
assert.deepEqual(await client.mget("a", "none", "z"), ["1", null, "100"]);
assert.deepEqual((await client.scanStream({ count: 1 }).toArray()).flat(), ["a", "z"]);

await client.quit();
