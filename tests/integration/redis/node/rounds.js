// The other end of program, in libraries_test.go.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";

/** The router's URL. */
export const url = process.argv[2] ?? assert.fail("give the router's URL");

/**
 * Runs a round for each line of input. One that throws ends the program.
 * @param {() => Promise<void>} round
 * @returns {Promise<never>}
 */
export async function serveRounds(round) {
  for await (const _ of createInterface({ input: process.stdin })) {
    await round();
    console.log("ok");
  }
  process.exit();
}
