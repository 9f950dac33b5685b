// Asks the controller for a view, again and again, and says so when none comes.

import { around, byID, h, hasSelection, show } from "./dom.js";
import { clock, code } from "./format.js";
import { mark, markAll } from "./marks.js";
import * as panels from "./panels.js";
import { arrive, leadTo, learn, linksToOthers } from "./siblings.js";
import { Strip } from "./strip.js";

/** @import { Child, Finding, View } from "./types.js" */

const refreshMillis = 500;
const siblingsMillis = 3000;
const timeoutMillis = 4000;
const maxKeyCharacters = 4 * 4096 + 3; // more than the longest key, even quoted and escaped

const strip = new Strip(refresh);
const keyBox = /** @type {HTMLInputElement} */ (byID("key"));
/** @type {View | undefined} */
let view; // the latest
let viewedAt = 0;
let singledOut = 0; // a server's number
let sought = ""; // a key
let round = 0; // an answer to an earlier round is dropped
let timer = 0;

// A Refusal is an answer, though not the one hoped for.
class Refusal extends Error {
  /** @param {{ error: string, leader?: string }} problem */
  constructor({ error, leader }) {
    super(error);
    this.leader = leader;
  }
}

/** @param {string} route @param {Record<string, string | number | undefined>} query */
async function ask(route, query) {
  const response = await fetch(`dashboard/${route}?${new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]))}`, { signal: AbortSignal.timeout(timeoutMillis) });
  const body = await response.json();
  if (!response.ok) throw new Refusal(body);
  return body;
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  if (document.hidden) return;
  const [answer] = await Promise.allSettled([ask("view", strip.query), sought && locate(sought)]);
  if (mine !== round) return;
  timer = setTimeout(refresh, refreshMillis);
  if (answer.status === "rejected") return showTrouble(answer.reason);
  view = /** @type {View} */ (answer.value);
  markAll(view);
  arrive();
  viewedAt = Date.now();
  if (!view.servers.items.some((server) => server.number === singledOut)) singledOut = 0; // It has left.
  if (hasSelection()) showLink("Paused while text is selected", "paused");
  else if (view.outages.items.length > 0) showLink("Degraded", "degraded");
  else showLink("Live", "live");
  draw();
}

async function askForSiblings() {
  try {
    if (!document.hidden) learn(await ask("siblings", {}));
  } catch {
    // This member is away, which is when the last answer is needed.
  }
  setTimeout(askForSiblings, siblingsMillis);
}

function draw() {
  if (!view) return;
  document.querySelector("main")?.removeAttribute("hidden");
  for (const name of /** @type {const} */ (["summary", "notices", "totals", "servers", "controller", "moves", "decisions"])) {
    show(byID(name), panels[name](view, singledOut));
  }
  strip.update(view, singledOut);
}

/** @param {string} word @param {string} state @param {...Child} explanation */
function showLink(word, state, ...explanation) {
  document.body.className = state;
  document.title = state === "live" ? "shardkv" : `${word} · shardkv`;
  // With keys, these change even while their text is selected.
  show(byID("link"), h("span", { "data-key": word }, word));
  show(byID("trouble"), explanation.length > 0 && h("p", { class: "notice bad", "data-key": word }, explanation));
}

/** @param {Error} error */
function showTrouble(error) {
  const age = view ? ` What is below is from ${clock(viewedAt)}.` : "";
  /** @param {string} text */
  const title = (text) => [h("strong", {}, text), " "];
  if (error instanceof Refusal && error.leader) {
    const link = leadTo(error.leader);
    const way = link ? [", and its dashboard is at ", link, "."] : "; open the dashboard on its --http port.";
    showLink("Follower", "stale", title("This member of the controller does not lead."), "The leader is ", code(error.leader), way, age);
  } else if (error instanceof Refusal) {
    showLink("Unavailable", "stale", title("The controller cannot answer:"), error.message, ". Still trying.", age, linksToOthers());
  } else {
    showLink("Disconnected", "stale", title("Lost the controller."), "Still trying.", age, linksToOthers());
  }
}

// locate shows where a key is, and returns its slot if it found out.
/** @param {string} key */
async function locate(key) {
  try {
    /** @type {Finding} */
    const found = await ask("find", { key });
    [found.owner, found.holder].forEach(mark);
    if (key === sought) show(byID("found"), panels.finding(found));
    return found.slot;
  } catch (error) {
    const why = error instanceof Refusal ? error.message : "the controller did not answer";
    if (key === sought) show(byID("found"), h("p", { class: "notice warning" }, `Cannot find the owner: ${why}.`));
  }
}

async function seek() {
  const key = (sought = keyBox.value.slice(0, maxKeyCharacters));
  if (!key) return show(byID("found"));
  const slot = await locate(key);
  if (view && key === sought && slot !== undefined) strip.reveal(slot);
}

byID("find").addEventListener("submit", (event) => {
  event.preventDefault();
  seek();
});
keyBox.addEventListener("input", () => keyBox.value === "" && seek());
byID("servers").addEventListener("click", (event) => {
  const number = Number(around(event, "button")?.getAttribute("data-server"));
  if (!number) return;
  singledOut = number === singledOut ? 0 : number;
  draw();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === keyBox) return;
  event.preventDefault();
  keyBox.focus();
  keyBox.select();
});
document.addEventListener("visibilitychange", refresh);
refresh();
askForSiblings();
