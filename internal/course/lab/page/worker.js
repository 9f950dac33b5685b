// Runs the Go programs off the page's thread, where a student's endless loop can be ended.

/** @import { LabJob, Outcome, SeedJob, Step } from "./types.js" */
import { Exit, Host } from "./host.js";

const standardOutput = 1;
const standardError = 2;
const seedSteps = 3;

/** @type {{host: Host, puzzle: string, done: string[]} | null} */
let lab = null;

/**
 * @param {string} lines of JSON
 * @returns {Step[]}
 */
function parseSteps(lines) {
  // A student's own prints may be among the lines. Go writes an empty list as null.
  return (lines.match(/\{"(at|scene)":.*/g) ?? []).map((line) => JSON.parse(line, (_, value) => value ?? []));
}

/**
 * Carries on with the last cluster if the job only adds actions. Otherwise it starts anew.
 * @param {LabJob} job
 * @returns {Outcome}
 */
function runLab({ module, puzzle, actions, skip }) {
  const carriesOn = lab?.puzzle === puzzle && lab.done.length <= skip && lab.done.every((action, i) => action === actions[i]);
  if (!lab || !carriesOn) {
    lab = { host: new Host(module, { args: ["lab"], environment: [`PUZZLE=${puzzle}`], seed: 1 }), puzzle, done: [] };
  }
  const { host, done } = lab;
  /** @type {Step[]} */
  const steps = [];
  try {
    if (done.length === 0) host.call("_initialize");
    for (const action of actions.slice(done.length)) {
      host.call("act", action + "\n");
      const printed = host.take(standardOutput);
      if (done.push(action) > skip) steps.push(...parseSteps(printed));
    }
  } catch (error) {
    lab = null;
    const complaint = host.take(standardError);
    return { steps, failure: complaint.slice(Math.max(0, complaint.search(/^(panic|fatal error):/m))) || String(error) };
  }
  return { steps, failure: "" };
}

/**
 * @param {SeedJob} job
 * @returns {Outcome}
 */
function runSeed({ module, seed }) {
  // These are the arguments of "make replay". Any others would give another run.
  const host = new Host(module, { args: ["faults", "-test.run=^TestRandomFaults$", `-seed=${seed}`], environment: [], seed });
  let failure = "";
  try {
    host.call("_start");
  } catch (error) {
    if (!(error instanceof Exit) || error.status !== 0) {
      const printed = host.take(standardOutput) + host.take(standardError);
      const start = printed.search(/^(--- FAIL|panic|fatal error):/m);
      failure = start < 0 ? String(error) : printed.slice(start);
    }
  }
  return { steps: parseSteps(host.take(seedSteps)), failure };
}

addEventListener("message", (/** @type {MessageEvent<LabJob | SeedJob>} */ { data }) => {
  postMessage("seed" in data ? runSeed(data) : runLab(data));
});
