// The page's one piece of state is the run that is open. This file connects the controls to it.

/** @import { Manifest } from "./types.js" */
import { drawBrief, drawVerdict, solutionOf } from "./brief.js";
import { drawCluster } from "./cluster.js";
import { fill, find, keepingFocus, panel, seconds } from "./dom.js";
import { linkTo, parseLink } from "./link.js";
import { LabRun, SeedRun, timeOf } from "./runs.js";
import { drawTimeline, drawTranscript, labHosts } from "./timeline.js";

/** @type {Manifest} */
const manifest = await (await fetch("lab.json", { cache: "no-store" })).json();

const choice = find("choice", HTMLSelectElement);
const command = find("command", HTMLInputElement);
const client = find("client", HTMLSelectElement);
const slider = find("position", HTMLInputElement);
const seedField = find("seed", HTMLInputElement);
const linkEnds = [find("link-from", HTMLSelectElement), find("link-to", HTMLSelectElement)];

/** @type {LabRun | SeedRun} */
let run = new LabRun(manifest, undefined, false);
/** @type {LabRun | undefined} the learner's schedule with the puzzle's rule on, once it has given a wrong answer */
let withRule;
let playing = false;
let playTurn = 0; // Only the latest press of Play has a loop.
let lingering = 0;

let queue = Promise.resolve();
let queued = 0;

/**
 * Runs tasks in the order in which they were asked for, and draws after each.
 * @param {() => Promise<void> | void} task
 */
function enqueue(task) {
  queued++;
  document.body.ariaBusy = "true";
  queue = queue.then(task).then(judge).then(draw).catch((error) => notify(error instanceof Error ? error.message : String(error)));
  queue = queue.then(() => {
    document.body.ariaBusy = String(--queued > 0);
  });
  return queue;
}

/** @param {string} text */
function notify(text) {
  panel("notice").textContent = text;
}

/** Opens the run that the address bar names. */
async function open() {
  playing = false;
  const link = parseLink(location.hash);
  const puzzle = manifest.puzzles.find(({ name }) => name === link.puzzle);
  if (link.puzzle && !puzzle) throw new Error("This link names a puzzle that this lab does not have.");
  const next = link.seed === undefined ? new LabRun(manifest, puzzle, link.ruleOn) : new SeedRun(manifest, link.seed);
  if (next instanceof SeedRun) {
    notify(`Running seed ${next.seed}…`);
    await next.load();
  } else {
    await next.load(link.actions);
  }
  next.position = Math.max(0, Math.min(link.position ?? next.position, next.steps.length - 1));
  run = next;
  withRule = undefined;
  const isForeign = link.build !== "" && link.build !== run.build;
  notify(isForeign ? `This link is from build ${link.build.slice(0, 8)}, and this is build ${run.build}. The run may go differently here.` : "");
  panel("refusal").textContent = "";
  client.value = "x";
  drawBrief(run, manifest.puzzles);
  drawChoices();
}

/** Once a puzzle's cluster has given a wrong answer, runs the same schedule with the rule on. */
async function judge() {
  if (!(run instanceof LabRun) || !run.puzzle || run.ruleOn || !run.violation) {
    withRule = undefined;
    return;
  }
  const schedule = [...run.actions];
  if (schedule.at(-1) !== "check") schedule.push("check");
  if (withRule?.actions.join("\n") === schedule.join("\n")) return;
  const second = new LabRun(manifest, run.puzzle, true);
  await second.load(schedule);
  withRule = second.failure ? undefined : second;
  if (withRule && solutionOf(run, withRule)) {
    solved.add(run.puzzle.name);
    drawChoices();
  }
}

/** @type {Set<string>} */
const solved = new Set();

function drawChoices() {
  const puzzles = manifest.puzzles.map(({ name, title }, i) => new Option(`${i + 1}. ${title}${solved.has(name) ? " ✓" : ""}`, `puzzle=${name}`));
  fill(choice, new Option("Sandbox", "sandbox"), ...puzzles, new Option("A fault seed", "seed=0"));
  panel("seed-form").hidden = run instanceof LabRun;
  if (run instanceof SeedRun) {
    choice.value = "seed=0";
    seedField.value = String(run.seed);
  } else {
    choice.value = run.puzzle ? `puzzle=${run.puzzle.name}` : "sandbox";
  }
}

function draw() {
  const { steps, position } = run;
  const step = steps[position];
  const puzzle = run instanceof LabRun ? run.puzzle : undefined;
  document.body.classList.toggle("watching", run instanceof SeedRun);
  document.body.classList.toggle("stopped", !step);
  document.querySelector("main")?.removeAttribute("hidden");
  panel("play").firstElementChild?.replaceChildren(playing ? "Pause" : "Play");

  keepingFocus(() => {
    drawVerdict(run, withRule, puzzle && manifest.puzzles[manifest.puzzles.indexOf(puzzle) + 1], goToTime);
    if (!step) return;
    const hosts = new Set(steps.slice(0, position + 1).flatMap(({ scene }) => scene.servers.map(({ host }) => host)));
    drawCluster(step, [...hosts].toSorted(), run instanceof LabRun ? act : undefined);
    drawTimeline(steps, position, run instanceof LabRun, goTo);
    drawTranscript(steps.slice(0, position + 1));
    slider.max = String(steps.length - 1);
    slider.value = String(position);
    panel("clock").textContent = `step ${position} of ${steps.length - 1}, at ${seconds(timeOf(step))} s`;
  }, panel("step"));

  // These wait until the learner lingers. Browsers limit how often the address may change.
  clearTimeout(lingering);
  const address = location.hash;
  lingering = setTimeout(() => {
    if (location.hash !== address || queued > 0 || !step) return;
    history.replaceState(null, "", linkTo(run));
    if (run instanceof LabRun && !run.failure) void run.prepare();
  }, 250);
}

/** @param {string} action */
async function perform(action) {
  if (run instanceof LabRun) panel("refusal").textContent = await run.act(action);
}

/** @param {string} action */
function act(action) {
  void enqueue(() => perform(action));
}

/** @param {number} position */
function goTo(position) {
  void enqueue(() => moveTo(position));
}

/** @param {number} position */
function moveTo(position) {
  run.position = Math.max(0, Math.min(position, run.steps.length - 1));
}

/** @param {number} at */
function goToTime(at) {
  goTo(run.steps.findIndex((step) => timeOf(step) >= at));
}

/** After going back, a step forward repeats what the learner did before. */
function stepForward() {
  return run.position < run.steps.length - 1 ? moveTo(run.position + 1) : perform("step");
}

/** Plays until the cluster is at rest, or a new wrong answer appears. */
async function play() {
  playing = !playing;
  await enqueue(() => {});
  const mine = ++playTurn;
  while (playing && mine === playTurn) {
    await enqueue(async () => {
      const before = run.position;
      await stepForward();
      const [last, now] = [run.steps[before], run.steps[run.position]];
      const isOver = run.position === before || (now?.atRest && run.position === run.steps.length - 1);
      if (isOver || (now?.violations.length ?? 0) > (last?.violations.length ?? 0)) playing = false;
    });
    await new Promise((resolve) => setTimeout(resolve, run instanceof SeedRun ? 120 : 650));
  }
}

async function share() {
  history.replaceState(null, "", linkTo(run));
  try {
    await navigator.clipboard.writeText(location.href);
    notify("The link to this run is copied.");
  } catch {
    notify("The link to this run is in the address bar.");
  }
}

/** @type {Record<string, () => void>} by the ID of its button */
const controls = {
  back: () => void enqueue(() => moveTo(run.position - 1)),
  step: () => void enqueue(stepForward),
  play: () => void play(),
  wait: () => act("wait"),
  check: () => act("check"),
  reset: () => (location.hash = linkTo(run, { run: "", step: "" })),
  share: () => void share(),
};
for (const [id, onClick] of Object.entries(controls)) panel(id).addEventListener("click", onClick);

/** @type {Record<string, (() => void) | undefined>} */
const shortcuts = { ArrowLeft: controls.back, ArrowRight: controls.step, p: controls.play, w: controls.wait, "/": () => command.focus() };
addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
  const shortcut = event.key === "Escape" ? () => panel("step").focus() : !isTyping && shortcuts[event.key];
  if (!shortcut || event.ctrlKey || event.altKey || event.metaKey) return;
  event.preventDefault();
  shortcut();
});

/** @param {string} id @param {() => void} action */
function onSubmit(id, action) {
  panel(id).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

/** @type {string[]} what was typed, latest first, which the up and down arrows bring back */
const typed = [];
let recalled = -1;
command.addEventListener("keydown", (event) => {
  if (event.key !== "ArrowUp" && event.key !== "ArrowDown") return;
  event.preventDefault();
  const next = recalled + (event.key === "ArrowUp" ? 1 : -1);
  if (next < -1 || next >= typed.length) return;
  recalled = next;
  command.value = typed[recalled] ?? "";
});

onSubmit("prompt", () => {
  const line = command.value.trim().replaceAll(/\s+/g, " ");
  command.value = "";
  recalled = -1;
  if (line && line !== typed[0]) typed.unshift(line);
  if (line) act(`${client.value} ${line}`);
  else controls.step?.();
});
onSubmit("link-form", () => act(`cut ${linkEnds.map((end) => end.value).join(" ")}`));
onSubmit("seed-form", () => (location.hash = `seed=${encodeURIComponent(seedField.value.trim())}`));
slider.addEventListener("input", () => goTo(slider.valueAsNumber));
choice.addEventListener("change", () => (location.hash = choice.value));
addEventListener("hashchange", () => void enqueue(open));

linkEnds.forEach((end, i) => {
  fill(end, ...labHosts.map((host) => new Option(host)));
  end.value = i === 0 ? "controller" : "ant";
});
drawChoices();
notify("Loading the cluster…");
void enqueue(open);
