// Uses the server at the given URL, and prints nothing unless that goes wrong.
import assert from "node:assert/strict";
import Redis from "ioredis";

const client = new Redis(process.argv[2]);

assert.equal(await client.set("a", "1"), "OK");
assert.equal(await client.set("a", "2", "NX"), null);
await assert.rejects(client.set("a", "3", "EX", 10), /expiry is not supported/);
await assert.rejects(client.multi().incr("a").exec(), /transactions are not supported/);
await client.pipeline(Array.from({ length: 100 }, () => ["incr", "z"])).exec();
assert.deepEqual(await client.mget("a", "none", "z"), ["1", null, "100"]);
assert.deepEqual((await client.scanStream({ count: 1 }).toArray()).flat(), ["a", "z"]);

await client.quit();
