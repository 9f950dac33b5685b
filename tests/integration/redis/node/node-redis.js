// Uses the server at the given URL, and prints nothing unless that goes wrong.
import assert from "node:assert/strict";
import { createClient } from "redis";
import { url } from "./rounds.js";

const client = await createClient({ url }).connect();

assert.equal(await client.set("a", "1"), "OK");
assert.equal(await client.set("a", "2", { condition: "NX" }), null);
assert.equal(await client.setEx("a", 3600, "0"), "OK");
assert.deepEqual(await client.multi().incr("a").exec(), [1]);
await Promise.all(Array.from({ length: 100 }, () => client.incr("z")));
assert.deepEqual(await client.mGet(["a", "none", "z"]), ["1", null, "100"]);
const pages = [];
for await (const page of client.scanIterator({ COUNT: 1 })) pages.push(page);
assert.deepEqual(pages.flat(), ["a", "z"]);

await client.close();
