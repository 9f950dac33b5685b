// Asks the controller for a view, again and again, and says so when none comes.

import { byID, h, show } from "./dom.js";
import { clock, code } from "./format.js";
import * as panels from "./panels.js";
import { Strip } from "./strip.js";

const refreshMillis = 500;
const timeoutMillis = 4000;
const maxKeyCharacters = 4 * 4096 + 3; // more than the longest key, even quoted and escaped

const strip = new Strip(refresh);
let view; // the latest
let viewedAt;
let singledOut = 0; // a server's number
let sought = ""; // a key
let round = 0; // an answer to an earlier round is dropped
let timer;

// A Refusal is an answer, though not the one hoped for.
class Refusal extends Error {
  constructor({ error, leader }) {
    super(error);
    this.leader = leader;
  }
}

async function ask(route, query) {
  const response = await fetch(`dashboard/${route}?${new URLSearchParams(query)}`, { signal: AbortSignal.timeout(timeoutMillis) });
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
  view = answer.value;
  viewedAt = Date.now();
  if (!view.servers.items.some((server) => server.number === singledOut)) singledOut = 0; // It has left.
  showLink("Live", "live");
  draw();
}

function draw() {
  document.querySelector("main").hidden = false;
  for (const name of ["summary", "notices", "totals", "servers", "controller", "moves", "decisions"]) {
    show(byID(name), panels[name](view, singledOut));
  }
  strip.update(view, singledOut);
}

function showLink(word, state, ...explanation) {
  document.body.className = state;
  document.title = state === "live" ? "shardkv" : `${word} · shardkv`;
  // With keys, these change even while their text is selected.
  show(byID("link"), h("span", { "data-key": word }, word));
  show(byID("trouble"), explanation.length > 0 && h("p", { class: "notice bad", "data-key": word }, explanation));
}

function showTrouble(error) {
  const age = view ? ` What is below is from ${clock(viewedAt)}.` : "";
  const title = (text) => [h("strong", {}, text), " "];
  if (error.leader) {
    showLink("Follower", "stale", title("This member of the controller does not lead."), "The leader is ", code(error.leader), "; open the dashboard on its --http port.", age);
  } else if (error instanceof Refusal) {
    showLink("Unavailable", "stale", title("The controller cannot answer:"), error.message, ". Still trying.", age);
  } else {
    showLink("Disconnected", "stale", title("Lost the controller."), "Still trying.", age);
  }
}

// locate shows where a key is, and returns its slot if it found out.
async function locate(key) {
  try {
    const found = await ask("find", { key });
    if (key === sought) show(byID("found"), panels.finding(found));
    return found.slot;
  } catch (error) {
    const why = error instanceof Refusal ? error.message : "the controller did not answer";
    if (key === sought) show(byID("found"), h("p", { class: "notice warning" }, `Cannot find the owner: ${why}.`));
  }
}

async function seek() {
  const key = (sought = byID("key").value.slice(0, maxKeyCharacters));
  if (!key) return show(byID("found"));
  const slot = await locate(key);
  if (view && key === sought && slot !== undefined) strip.reveal(slot);
}

byID("find").addEventListener("submit", (event) => {
  event.preventDefault();
  seek();
});
byID("key").addEventListener("input", (event) => event.target.value === "" && seek());
byID("servers").addEventListener("click", (event) => {
  const number = Number(event.target.closest("button")?.dataset.server);
  if (!number) return;
  singledOut = number === singledOut ? 0 : number;
  draw();
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === byID("key")) return;
  event.preventDefault();
  byID("key").focus();
  byID("key").select();
});
document.addEventListener("visibilitychange", refresh);
refresh();
