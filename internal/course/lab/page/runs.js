// A run is a list of steps, and a position in it. The Go side is deterministic, so a
// step never changes, and going back needs no work.

/** @import { LabJob, Manifest, Outcome, Puzzle, SeedJob, Step } from "./types.js" */

export const mostActions = 1000;

/** @type {Map<string, Promise<WebAssembly.Module>>} by build */
const modules = new Map();

/** @param {string} build */
async function download(build) {
  const response = await fetch(`${build}.bin`);
  if (!response.ok || !response.body) throw new Error(`${build}.bin is missing. If the lab was built again, reload the page.`);
  const unpacked = response.body.pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(unpacked).arrayBuffer());
}

/** @param {string} build */
function moduleOf(build) {
  const module = modules.get(build) ?? download(build);
  modules.set(build, module);
  return module;
}

/** A Runner gives a worker one job at a time. */
class Runner {
  /** @type {Worker | null} */
  #worker = null;
  /** @type {Promise<unknown>} */
  #queue = Promise.resolve();

  /**
   * @param {LabJob | SeedJob} job
   * @param {number} seconds after which the program counts as stuck
   * @returns {Promise<Outcome>}
   */
  run(job, seconds) {
    const outcome = this.#queue.then(() => this.#runNow(job, seconds));
    this.#queue = outcome;
    return outcome;
  }

  /**
   * @param {LabJob | SeedJob} job
   * @param {number} seconds
   * @returns {Promise<Outcome>}
   */
  #runNow(job, seconds) {
    const worker = (this.#worker ??= new Worker("worker.js", { type: "module" }));
    const listening = new AbortController();
    return new Promise((resolve) => {
      /** @param {Outcome} outcome */
      const finish = (outcome) => {
        clearTimeout(timer);
        listening.abort();
        resolve(outcome);
      };
      /** @param {string} failure */
      const giveUp = (failure) => {
        worker.terminate();
        this.#worker = null;
        finish({ steps: [], failure });
      };
      const timer = setTimeout(() => giveUp(`No answer came in ${seconds} s, so some loop never waits. "make check" names its line.`), seconds * 1000);
      worker.addEventListener("message", ({ data }) => finish(data), listening);
      worker.addEventListener("error", ({ message }) => giveUp(message ?? "worker.js did not load."), listening);
      worker.postMessage(job);
    });
  }
}

// With a runner for each, a second opinion does not cost the learner's cluster its place.
const runners = { learner: new Runner(), withRule: new Runner(), seed: new Runner() };

class Run {
  /** @type {Step[]} */
  steps = [];
  position = 0;
  /** What the program printed, if it failed. */
  failure = "";

  /** The first wrong answer, before or after the present position. */
  get violation() {
    return this.steps.find(({ violations }) => violations.length > 0)?.violations[0];
  }
}

/** @param {Step} step */
export const timeOf = (step) => step.at ?? step.entries.at(-1)?.at ?? 0;

/** A LabRun is a cluster that the learner drives. */
export class LabRun extends Run {
  /** @type {string[]} Step i follows the first i of these. */
  actions = [];

  /**
   * @param {Manifest} manifest
   * @param {Puzzle | undefined} puzzle
   * @param {boolean} ruleOn whether the puzzle's missing rule is put back
   */
  constructor(manifest, puzzle, ruleOn) {
    super();
    this.build = manifest.engine;
    this.puzzle = puzzle;
    this.ruleOn = ruleOn;
  }

  /**
   * @param {string[]} actions
   * @param {number} known how many of their steps are not wanted
   */
  async #compute(actions, known) {
    const setup = this.puzzle?.setup ?? [];
    const job = {
      module: await moduleOf(this.build),
      puzzle: this.ruleOn ? "" : (this.puzzle?.name ?? ""),
      actions: [...setup, "", ...actions],
      skip: setup.length + known,
    };
    return runners[this.ruleOn ? "withRule" : "learner"].run(job, 30 + actions.length / 10);
  }

  /** @param {string[]} actions */
  async load(actions) {
    ({ steps: this.steps, failure: this.failure } = await this.#compute(actions, 0));
    if (this.steps[0]) this.steps[0].entries = []; // The setup is no part of the story.
    this.position = Math.max(0, this.steps.length - 1);
    this.actions = actions.slice(0, this.position);
  }

  /**
   * Does an action at the present position. Any other future is forgotten.
   * @param {string} action
   * @returns {Promise<string>} why it was refused, if it was
   */
  async act(action) {
    const position = this.position;
    if (this.actions[position] === action) {
      this.position++;
      return "";
    }
    if (position >= mostActions) return `a run has at most ${mostActions} steps; go back, or start again`;
    const actions = [...this.actions.slice(0, position), action];
    const { steps: [step], failure } = await this.#compute(actions, actions.length);
    this.failure = failure;
    if (!step || step.refusal) return step?.refusal ?? "";
    this.actions = actions;
    this.steps = [...this.steps.slice(0, position + 1), step];
    this.position = position + 1;
    return "";
  }

  /** Brings the cluster to the present position, so that the next action is quick. */
  async prepare() {
    await this.#compute(this.actions.slice(0, this.position), this.position + 1);
  }
}

/** A SeedRun is one seed of the random fault tests. */
export class SeedRun extends Run {
  /** @param {Manifest} manifest @param {number} seed */
  constructor(manifest, seed) {
    super();
    this.build = manifest.seeds;
    this.seed = seed;
  }

  /** Runs the seed, and goes to the step that went wrong. */
  async load() {
    const job = { module: await moduleOf(this.build), seed: this.seed };
    ({ steps: this.steps, failure: this.failure } = await runners.seed.run(job, 120));
    const wrong = this.steps.findIndex((step) => step.violations.length > 0);
    if (this.failure) this.position = wrong >= 0 ? wrong : Math.max(0, this.steps.length - 1);
    const key = this.violation?.key;
    if (key) this.steps.forEach((step) => keepOnlyKey(step, key));
  }
}

/**
 * Leaves out the stored values of the other keys, and the calls on them.
 * @param {Step} step
 * @param {string} key
 */
function keepOnlyKey(step, key) {
  step.at = timeOf(step);
  step.entries = step.entries.filter((entry) => (entry.key ?? key) === key);
  for (const server of step.scene.servers) server.rows = server.rows.filter((row) => row.key === key);
}
