// A link has all that is needed to make a run again. It is kept after the "#", so no server sees it.

/** @import { LabRun } from "./runs.js" */
import { SeedRun, mostActions } from "./runs.js";

/**
 * @typedef {object} Link
 * @property {string} build empty in a link that was not made by the page
 * @property {string} puzzle empty for the sandbox
 * @property {boolean} ruleOn
 * @property {string[]} actions
 * @property {number | undefined} seed
 * @property {number | undefined} position
 */

const longestAction = 420;

/** @param {string | null} text @param {string} what */
function parseNumber(text, what) {
  if (text === null) return undefined;
  if (!/^\d{1,10}$/.test(text) || Number(text) >= 2 ** 31) throw new Error(`A ${what} is a whole number from 0 to 2147483647.`);
  return Number(text);
}

/**
 * @param {string} hash
 * @returns {Link}
 */
export function parseLink(hash) {
  const fields = new URLSearchParams(hash.slice(1));
  const actions = (fields.get("run") ?? "").split("\n").filter(Boolean);
  if (actions.length > mostActions || actions.some((action) => action.length > longestAction)) {
    throw new Error(`This link is too long. A run has at most ${mostActions} steps.`);
  }
  return {
    build: fields.get("build") ?? "",
    puzzle: fields.get("puzzle") ?? "",
    ruleOn: fields.get("rule") === "on",
    actions,
    seed: parseNumber(fields.get("seed"), "seed"),
    position: parseNumber(fields.get("step"), "step"),
  };
}

/**
 * @param {LabRun | SeedRun} run
 * @param {Record<string, string>} changes to the link's fields; an empty one is left out
 */
export function linkTo(run, changes = {}) {
  /** @type {Record<string, string>} */
  const fields = run instanceof SeedRun
    ? { seed: String(run.seed) }
    : { puzzle: run.puzzle?.name ?? "", rule: run.ruleOn ? "on" : "", run: run.actions.join("\n") };
  const all = { build: run.build, step: String(run.position), ...fields, ...changes };
  return "#" + new URLSearchParams(Object.entries(all).filter(([, value]) => value));
}
