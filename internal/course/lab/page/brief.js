// Draws the task, and what the checker makes of the run.

/** @import { Entry, Flaw, Puzzle } from "./types.js" */
/** @import { Child } from "./dom.js" */
import { button, element, fill, panel, seconds, withCode } from "./dom.js";
import { linkTo } from "./link.js";
import { LabRun, SeedRun } from "./runs.js";
import { describe } from "./timeline.js";

/** @param {string} text */
const paragraph = (text) => element("p", "", ...withCode(text));

/** @param {string} label @param {string} hash */
function link(label, hash) {
  return Object.assign(element("a", "", label), { href: hash });
}

/** @param {string} summary @param {...Child} content */
const disclosure = (summary, ...content) => element("details", "", element("summary", "", summary), ...content);

/**
 * The brief is drawn once for a run, so what the learner has opened stays open.
 * @param {LabRun | SeedRun} run
 * @param {Puzzle[]} puzzles
 */
export function drawBrief(run, puzzles) {
  const isStencil = puzzles.length === 0;
  if (run instanceof SeedRun) {
    fill(
      panel("brief"), element("h2", "", `Fault seed ${run.seed}`),
      paragraph(`Six callers read and write, while the seed chooses moves and faults. This is the run of \`make replay SEED=${run.seed}\`.`),
      run.violation && paragraph(`Only the key ${run.violation.key} is shown.`),
      glossary(isStencil),
    );
  } else if (run.puzzle) {
    const { title, situation, goal, hints, flaw } = run.puzzle;
    fill(
      panel("brief"), element("h2", "", title, element("small", "", `puzzle ${puzzles.indexOf(run.puzzle) + 1} of ${puzzles.length}`)),
      ...(run.ruleOn
        ? [element("p", "goal", "The rule is back on. This is the real cluster."), link("Take the rule away again", linkTo(run, { rule: "" }))]
        : [
          paragraph(situation), element("p", "goal", goal), paragraph(`${situation.includes("`transact") ? "" : "`move bee K K` moves kiwi. "}\`help\` lists the commands.`),
          hintList(hints), disclosure("The change to the code", difference(flaw)),
        ]),
      glossary(isStencil),
    );
  } else {
    fill(
      panel("brief"), element("h2", "", "Sandbox"),
      paragraph(`This is ${isStencil ? "your code" : "the real code"}: a controller, three servers and two clients. Time stands still, and no message arrives until you let it.`),
      paragraph("Type `move bee K K` to give bee the keys that start with K, and step through the move. Then go back, and type `put kiwi 5` half way. Can you make it lose the write?"),
      puzzles[0] && link("Try a cluster that lacks a rule", `#puzzle=${puzzles[0].name}`),
      glossary(isStencil),
    );
  }
}

/** @param {string[]} hints */
function hintList(hints) {
  const shown = element("ol", "hints");
  shown.setAttribute("aria-live", "polite");
  const more = button("Give me a hint", "hint", () => {
    const hint = element("li", "", ...withCode(hints[shown.children.length] ?? ""));
    shown.append(hint);
    more.textContent = shown.children.length === hints.length - 1 ? "Show me a solution" : "Another hint";
    if (shown.children.length === hints.length) {
      hint.tabIndex = -1;
      hint.focus();
      more.remove();
    }
  });
  return element("div", "", shown, more);
}

/** @param {Flaw} flaw */
function difference({ file, method, correct, flawed }) {
  const [before = [], after = []] = [correct, flawed].map((code) => code.split("\n").filter(Boolean).map((line) => line.trim()));
  /** @param {string} line */
  const changed = (line) => (before.includes(line) ? element("span", "", `  ${line}\n`) : element("ins", "", `+ ${line}\n`));
  const removed = before.filter((line) => !after.includes(line)).map((line) => element("del", "", `- ${line}\n`));
  return element("pre", "", element("small", "", `${file}, ${method}\n`), ...removed, ...after.map(changed));
}

/** @param {boolean} isStencil whose students are to invent the steps of a move */
function glossary(isStencil) {
  const terms = [
    ["owner, holder", "The owner is where a range ought to be, and the holder is where it is. Clients go to the holder."],
    ["config", "The controller's numbered list of owners, holders and open moves. Each server polls for it every 250 ms. Polls that bring no news are not shown."],
    ["move", isStencil
      ? "One attempt to make the owner the holder."
      : "The holder begins it, copies the keys in chunks, freezes them, sends a last chunk, and asks the controller to commit."],
    ["staged", "Stored by a move's receiver, and not served yet."],
    ["frozen", "Calls wait until the sender hears how the move ended."],
    ["Step", "Delivers the oldest message that is not delayed. If there is none, time passes."],
    ["Delay", "Step passes over the message, until you resume or deliver it."],
    ["Cut", "Nothing crosses the link, in either direction, until you mend it."],
    ["Drop", "Breaks the message's connection, as TCP would. The caller tries again, as it does after 1.5 s of silence."],
    ["Repeat", "Adds a delayed copy of a request."],
    ["Finish and check", "Ends every delay, cut and crash, runs until all is quiet, and reads every key."],
    ["a wrong answer", "One that no single copy of the key could have given. The checker looks for those at every step."],
  ];
  return disclosure("What the words mean", element("dl", "", ...terms.flatMap(([term, meaning]) => [element("dt", "", term), element("dd", "", meaning)])));
}

/**
 * Returns the violation that solves a puzzle: one that the missing rule prevents.
 * @param {LabRun} run
 * @param {LabRun} withRule the same actions, and then a check
 */
export function solutionOf(run, withRule) {
  const remaining = withRule.steps.at(-1)?.violations ?? [];
  return run.steps.at(-1)?.violations.find(({ key }) => !remaining.some((other) => other.key === key));
}

let drawn = "";

/**
 * The verdict is on the whole run, so that it stays while the learner looks back.
 * @param {LabRun | SeedRun} run
 * @param {LabRun | undefined} withRule
 * @param {Puzzle | undefined} nextPuzzle
 * @param {(at: number) => void} goToTime
 */
export function drawVerdict(run, withRule, nextPuzzle, goToTime) {
  const violation = run.violation;
  const unread = run.steps.at(-1)?.unread ?? [];
  const solution = run instanceof LabRun && withRule && solutionOf(run, withRule);
  /** @param {string} mood @param {string} title @param {...Child} content */
  const show = (mood, title, ...content) => {
    const next = element("div", "", element("h2", "", title), ...content);
    // Drawing the same again would close what is open, and a screen reader would repeat it.
    if (next.innerHTML === drawn) return;
    drawn = next.innerHTML;
    panel("verdict").className = `card ${mood}`;
    fill(panel("verdict"), next);
  };

  if (solution && run instanceof LabRun && withRule) {
    show(
      "good", "Solved", element("p", "summary", `${solution.summary}.`),
      disclosure("How it went wrong", element("p", "", solution.meaning), story(solution.story, goToTime)),
      element("h2", "", "Your schedule, with the rule on"), paragraph(run.puzzle?.rule ?? ""),
      element(
        "p", "links", link("Step through that run", linkTo(withRule, { step: "0" })),
        nextPuzzle && link(`Next: ${nextPuzzle.title}`, `#puzzle=${nextPuzzle.name}`),
      ),
      story(withRule.steps.at(-1)?.stories?.[solution.key] ?? []),
    );
  } else if (violation) {
    const isBesideThePoint = withRule && element("p", "goal", "Your schedule does this with the rule on too, so it does not solve the puzzle.");
    show("bad", `A wrong answer about ${violation.key}`, isBesideThePoint, element("p", "summary", `${violation.summary}.`),
      element("p", "", violation.meaning), story(violation.story, goToTime));
  } else if (run.failure) {
    const firstLines = run.failure.split("\n").slice(0, 16).join("\n");
    show("bad", run instanceof SeedRun ? "This seed fails" : "The cluster has stopped", element("pre", "", firstLines));
  } else if (run instanceof SeedRun) {
    show("good", "This seed passes", paragraph("Every answer was right, and the cluster came to rest."));
  } else if (unread.length > 0) {
    show("bad", "Some keys cannot be read", paragraph(`No answer was wrong, but none came for ${unread.join(", ")}. The timeline shows what happened.`));
  } else if (run.steps.at(-1)?.stories) {
    show("", "It survived", paragraph("Every key was read, and every answer was right. Go back, and try another order."));
  } else {
    show("", "No wrong answer so far", paragraph("A lost write shows only when someone reads the key. Finish and check reads them all."));
  }
}

/** @param {Entry[]} entries @param {(at: number) => void} [goToTime] */
function story(entries, goToTime) {
  const timeOf = (/** @type {number} */ at) => (goToTime ? button(seconds(at), `time ${at}`, () => goToTime(at)) : element("time", "", seconds(at)));
  return element("ol", "story", ...entries.map((entry) => element("li", `event-${entry.event}`, timeOf(entry.at), describe(entry))));
}
