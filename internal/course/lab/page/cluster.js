// Draws one step: the keyspace, the servers, the messages and the clients.

/** @import { Client, Message, Server, Step, Stretch } from "./types.js" */
import { button, colourOf, element, fill, hostName, panel } from "./dom.js";

/** @typedef {((action: string) => void) | undefined} Act is undefined in a run that the learner only watches */

/** @type {Record<string, string>} */
const meanings = {
  serving: "It answers reads and writes of this range.",
  copying: "It sends this range to another server, and serves it meanwhile.",
  frozen: "Calls on this range wait until it hears how the move ended.",
  staged: "It stores what a move brings, and does not serve that yet.",
  orphaned: "It no longer holds this key, and will delete it.",
};

/**
 * @param {Step} step
 * @param {string[]} hosts of every server that has ever been up
 * @param {Act} act
 */
export function drawCluster(step, hosts, act) {
  drawKeyspace(step);
  const serverOn = (/** @type {string} */ host) => step.scene.servers.find((server) => server.host === host);
  fill(panel("servers"), ...hosts.map((host) => serverCard(host, serverOn(host), act)));

  const next = step.messages.find((message) => !message.delayed && !message.blocked);
  fill(panel("messages"), ...step.messages.map((message) => messageRow(message, act && message === next, act)));
  panel("message-count").textContent = String(step.messages.length || "");
  if (step.messages.length === 0) {
    fill(panel("messages"), element("li", "empty", act ? "None. A step lets time pass, up to the servers' next poll." : "None."));
  }
  const mendButton = (/** @type {[string, string]} */ [a, b]) => button(`Mend ${a} – ${b}`, `mend ${a} ${b}`, () => act?.(`mend ${a} ${b}`));
  fill(panel("cuts"), ...(step.cuts ?? []).map(mendButton));
  fill(panel("clients"), ...(step.clients ?? []).map(clientRow));
}

/** @param {Step} step */
function drawKeyspace({ scene }) {
  panel("config").textContent = scene.config ? `the controller has config ${scene.config}` : "the controller is down";
  const columns = scene.hashed ? [..."0123456789abcdef"] : ["0–9", ..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"];
  const byServer = (/** @type {Stretch} */ stretch) => bar(stretch, colourOf(stretch.name), `${stretch.name} ${stretch.range}`);
  /** @param {Server} server */
  const serverLane = ({ host, phases }) =>
    lane(hostName(host), phases.map((stretch) => bar(stretch, `${colourOf(host)} ${stretch.name}`, `${stretch.name} ${stretch.range}`)));
  fill(
    panel("keyspace"),
    lane("", columns.map((column) => element("span", "", column)), "axis"),
    lane("owner", scene.owners.map(byServer), "decided"),
    lane("holder", scene.holders.map(byServer), "decided last"),
    ...scene.servers.map(serverLane),
  );
}

/** @param {Node | string} label @param {HTMLElement[]} bars @param {string} kind */
function lane(label, bars, kind = "") {
  return element("div", `lane ${kind}`, element("span", "", label), element("div", "track", ...bars));
}

/** @param {Stretch} stretch @param {string} className @param {string} label */
function bar({ from, to }, className, label) {
  const made = element("span", `bar ${className}`, element("span", to - from < 0.12 ? "unseen" : "", label));
  made.title = label;
  made.style.left = `${100 * from}%`;
  made.style.width = `${100 * (to - from)}%`;
  return made;
}

/** @param {string} phase @param {string} text */
function phaseTag(phase, text) {
  const tag = element("span", `tag ${phase}`, text);
  tag.title = meanings[phase] ?? "";
  return tag;
}

/** @param {string} host @param {Server | undefined} server @param {Act} act */
function serverCard(host, server, act) {
  const verb = server ? "crash" : "restart";
  const heading = element(
    "h2", "", hostName(host), element("small", "", server ? `config ${server.config}` : "down"),
    act && button(server ? "Crash" : "Restart", `power ${host}`, () => act(`${verb} ${host}`)),
  );
  heading.querySelector("button")?.setAttribute("aria-label", `${verb} ${host}`);
  const moving = (server?.phases ?? []).filter(({ name }) => name !== "serving");
  const rows = (server?.rows ?? []).map(({ key, value, phase, marks }) =>
    element("li", "", element("code", "", element("b", "", key), " = ", value), phaseTag(phase, phase), ...marks.map((mark) => element("span", "tag pending", mark))));
  return element(
    "article", `card server ${colourOf(host)} ${server ? "" : "down"}`, heading,
    element("p", "phases", ...moving.slice(0, 4).map(({ name, range }) => phaseTag(name, `${name} ${range}`))),
    rows.length > 0 ? element("ul", "", ...rows) : element("p", "empty", server ? (act ? "No keys." : "No key to show.") : "It answers nobody."),
  );
}

/** @param {Message} message @param {boolean | undefined} isNext @param {Act} act */
function messageRow(message, isNext, act) {
  const { id, from, to, text, isReply, delayed, blocked, stray } = message;
  /** @param {string} label @param {string} verb @param {string} [whyNot] */
  const choice = (label, verb, whyNot) => {
    const made = button(label, `${verb.replace("resume", "delay")} ${id}`, () => act?.(`${verb} ${id}`));
    made.setAttribute("aria-label", `${label}: ${text}`);
    made.disabled = Boolean(whyNot);
    made.title = whyNot ?? "";
    return made;
  };
  const states = [isNext && "next", delayed && "delayed", blocked && "link cut", stray && "nobody waits"];
  return element(
    "li", delayed || blocked ? "waiting" : "",
    element("span", "route", hostName(from), " → ", hostName(to)),
    element("span", "content", element("code", "", text), ...states.map((state) => state && element("span", "tag", state))),
    act && element(
      "span", "choices",
      choice("Deliver", "deliver", blocked ? "Its link is cut." : undefined),
      delayed ? choice("Resume", "resume") : choice("Delay", "delay"),
      choice("Drop", "drop"),
      choice("Repeat", "repeat", isReply ? "A connection ignores a second reply." : undefined),
    ),
  );
}

/** @param {Client} client */
function clientRow({ host, pending, routes }) {
  return element(
    "p", "", element("b", "", `client ${host}`),
    element("span", "routes", "sends", ...Object.entries(routes).map(([key, server]) => element("span", "", `${key} to `, hostName(server || "nobody")))),
    pending.length > 0 && element("span", "tag pending", `waiting: ${pending.join("; ")}`),
  );
}
