// Draws what has happened: the timeline, and the lines at the prompt.

/** @import { Entry, Step } from "./types.js" */
import { colourOf, element, fill, hostName, panel, seconds } from "./dom.js";

export const labHosts = ["x", "y", "controller", "ant", "bee", "cat"];

// A fault seed has thousands of steps. This many are drawn on each side of the present one.
const reach = 60;

/**
 * @param {Step[]} steps
 * @param {number} position
 * @param {boolean} hasLanes whether the hosts are the lab's six
 * @param {(position: number) => void} goTo
 */
export function drawTimeline(steps, position, hasLanes, goTo) {
  fill(panel("lanes"), ...labHosts.map((host) => element("span", `host ${colourOf(host)}`, host.replace("controller", "ctl"))));
  const first = Math.max(0, position - reach);
  const rows = steps.slice(first, position + reach).flatMap((step, i) =>
    step.entries.filter(({ event }) => event !== "printed").map((entry) => {
      const isWrong = step.violations.some(({ key, at }) => entry.key === key && Math.abs(entry.at - at) < 1000);
      const when = ["past", "present", "future"][Math.sign(first + i - position) + 1];
      const row = element("li", `${when} event-${entry.event} ${isWrong ? "wrong" : ""}`, element("time", "", seconds(entry.at)), hasLanes && arrow(entry), describe(entry));
      row.addEventListener("click", () => goTo(first + i));
      return row;
    }));
  const list = panel("timeline");
  fill(list, ...rows, rows.length === 0 && element("li", "empty", "Nothing has happened yet. Type a command, and then step."));

  // scrollIntoView would move the whole page too.
  const latest = rows.findLast((row) => !row.classList.contains("future"));
  list.scrollTop = latest ? latest.offsetTop + latest.offsetHeight - 0.75 * list.clientHeight : 0;
}

/**
 * Draws an entry across the hosts' lanes: a message as an arrow, and anything else as a dot.
 * @param {Entry} entry
 */
function arrow({ host, to }) {
  const end = labHosts.indexOf(to ?? host);
  const start = labHosts.includes(host) ? labHosts.indexOf(host) : end;
  const mark = element("span", `${["leftwards", "dot", "rightwards"][Math.sign(end - start) + 1]} ${colourOf(host)}`);
  mark.style.setProperty("--first", String(Math.min(start, end)));
  mark.style.setProperty("--length", String(Math.abs(end - start)));
  return element("span", "lanes", end >= 0 && mark);
}

/** @param {Entry} entry */
export function describe({ host, to, event, text }) {
  const content = event === "typed" ? element("code", "", `> ${text}`) : text;
  return element("span", "", host !== "" && hostName(host), to && " → ", to && hostName(to), " ", content);
}

/** @param {Step[]} steps up to the present one */
export function drawTranscript(steps) {
  const isForPrompt = (/** @type {Entry} */ { event, text }) =>
    ["typed", "printed", "error"].includes(event) || (event === "call" && text.endsWith("acknowledged"));
  const entries = steps.slice(-reach).flatMap((step) => step.entries.filter(isForPrompt));
  const transcript = panel("transcript");
  fill(transcript, ...entries.map(({ host, event, text }) => element("code", `event-${event}`, event === "typed" ? `${host}> ${text}` : text)));
  transcript.scrollTop = transcript.scrollHeight;
}
