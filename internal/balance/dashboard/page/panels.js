// Everything but the strip. Each function turns part of a view into elements.

import { h } from "./dom.js";
import { about, clock, code, count, duration, named, paint, percent, plural, size, swatch } from "./format.js";

/** @import { Child, Finding, Group, List, Move, View } from "./types.js" */

/** @param {View} view */
export function summary({ config, placement, balancer }) {
  const balancing = { off: "static", on: "dynamic", paused: "balancer paused" }[balancer];
  return `Config ${config} · ${placement} placement · ${balancing}`;
}

/** @param {View} view */
export function totals({ totals: t }) {
  const figures = {
    "Requests a second": count(t.rate),
    "Busiest server ÷ mean": t.rate >= 1 && t.up > 0 ? ((t.busiest * t.up) / t.rate).toFixed(2) : "–",
    "Servers up": `${count(t.up)} of ${count(t.servers)}`,
    Shards: count(t.shards),
    Keys: about(t.estimated) + count(t.keys),
  };
  return Object.entries(figures).map(([name, figure]) => h("div", {}, h("dt", {}, name), h("dd", {}, figure)));
}

/** @param {View} view */
export function notices({ outages, losses, warnings }) {
  /** @param {List<string>} list @param {string} kind @param {string} title */
  const each = (list, kind, title) =>
    [...list.items, ...(list.omitted ? [`and ${count(list.omitted)} more, which status at the client lists`] : [])]
      .map((text) => h("p", { class: `notice ${kind}`, "data-key": title }, h("strong", {}, title), " ", text));
  return [each(outages, "bad", "Unavailable:"), each(losses, "bad", "Lost:"), each(warnings, "warning", "Warning:")];
}

/** @param {Finding} found */
export function finding({ key, span, owner, holder, down }) {
  const ownership = owner ? [", owned by ", named(owner)] : ", which has no owner";
  const custody = !holder ? ". No server holds that range yet."
    : holder.number === owner?.number ? ", which holds that range."
    : [". That range is still held by ", named(holder), "."];
  const outage = down && ` That range is unavailable, because ${down} is down.`;
  return h("p", { class: down ? "notice bad" : "notice" }, code(key), " belongs in the range ", code(span), ownership, custody, outage);
}

/** @param {View} view @param {number} singledOut */
export function servers({ servers, totals }, singledOut) {
  if (servers.items.length === 0) return empty("No servers have joined.");
  const grouped = servers.items.some((server) => server.members.length > 1);
  const limited = servers.items.some((server) => server.room !== null);
  const rows = servers.items.map((server) =>
    h("tr", { "data-key": server.number },
      h("th", { scope: "row" },
        h("button", { type: "button", "data-server": server.number, "aria-pressed": String(server.number === singledOut) }, named(server))),
      h("td", {}, h("span", { class: `state ${server.state}` }, server.state)),
      grouped && h("td", {}, leader(server)),
      figure(count(server.shards)),
      figure(server.state === "down" ? "unknown" : count(server.keys)),
      figure(server.state === "down" ? "unknown" : size(server.bytes)),
      limited && figure(server.room === 0 ? h("span", { class: "short" }, "full") : server.room ? size(server.room) : "no limit"),
      h("td", { class: "share" },
        h("div", { title: `${count(server.rate)} requests/s` },
          h("span", { class: "meter" }, h("span", { class: paint(server), style: `width: ${percent(server.rate, totals.busiest)}` })),
          h("span", {}, percent(server.rate, totals.rate))))));
  return [
    table(["Server", "State", grouped && "Leader", "#Shards", "#Keys", "#Size", limited && "#Room", "Share of load"], rows),
    servers.omitted > 0 && empty(`Not shown: ${plural(servers.omitted, "quieter server")}. At the client, status lists them all.`),
  ];
}

/** @param {Group} group */
function leader({ members, term }) {
  const leading = members.find((member) => member.role === "leader");
  if (!leading) return "unknown";
  const up = members.filter((member) => member.role !== "down").length;
  return [h("bdi", {}, leading.address), " ", h("span", { class: up < members.length ? "short" : "quiet", title: `term ${term}` }, `${up}/${members.length} up`)];
}

/** @param {View} view */
export function controller({ controller: { members, term } }) {
  /** @param {Group["members"][number]} member */
  const describe = ({ address, role, lag }) =>
    h("span", {}, h("bdi", {}, address), " ", h("span", { class: `state ${role}` }, role, lag > 0 && `, ${count(lag)} behind`));
  return [h("strong", {}, "Controller"), members.map(describe), members.length > 1 && h("span", {}, `term ${term}`)];
}

/** @param {View} view */
export function moves({ moves, since }) {
  if (moves.items.length === 0) return empty(`No moves since this controller started, at ${clock(since)}.`);
  const rows = moves.items.map((move) =>
    h("tr", { "data-key": move.id ?? `${move.from.number} ${move.to.number}` },
      h("td", { class: "quiet" }, move.id ?? "–"),
      h("td", {}, move.at && h("time", { datetime: move.at }, clock(move.at))),
      h("td", { class: "spans", title: move.spans }, code(move.spans || "–"), move.down && h("small", {}, `${move.down} is down`)),
      h("td", {}, h("span", { role: "img", "aria-label": `from ${move.from.name} to ${move.to.name}` }, swatch(move.from), " → ", swatch(move.to))),
      h("td", { class: `phase ${move.phase}` }, progress(move), move.phase),
      figure(move.id ? count(move.keys) : ""),
      figure(move.millis ? duration(move.millis) : ""),
      h("td", { class: move.reason ? "reason" : "reason quiet" }, move.reason || "decided before this controller’s records begin")));
  return [
    table(["Move", "Began", "Range", "Route", "Phase", "#Keys", "#Took", "Reason"], rows),
    moves.omitted > 0 && empty(`Not shown: ${plural(moves.omitted, "more move")}.`),
  ];
}

// progress has a dot for each phase, filled if the move got that far.
/** @param {Move} move */
function progress({ id, froze, phase }) {
  const reached = [true, id !== undefined, froze, phase === "committed"];
  return h("span", { class: "steps" }, reached.map((yes) => h("i", { class: yes && "reached" })));
}

/** @param {View} view */
export function decisions({ decisions, balancer }) {
  if (balancer === "off") return empty("This controller is static. With --dynamic, it follows the load and gives its reasons here.");
  if (decisions.items.length === 0) return empty("The balancer has had nothing to do.");
  return h("ol", {}, decisions.items.map(({ at, text }) =>
    h("li", { "data-key": at + text }, h("time", { datetime: at }, clock(at)), h("span", {}, text))));
}

/** @param {string} text */
const empty = (text) => h("p", { class: "empty" }, text);
/** @param {Child} text */
const figure = (text) => h("td", { class: "figure" }, text);

// A heading that starts with # stands over figures. A narrow page shows it in each cell.
/** @param {(string | false)[]} headings @param {HTMLElement[]} rows */
function table(headings, rows) {
  const present = headings.filter((text) => text !== false);
  for (const row of rows) {
    present.forEach((text, i) => row.children[i]?.setAttribute("data-heading", text.replace("#", "")));
  }
  /** @param {string} text */
  const heading = (text) => h("th", { scope: "col", class: text.startsWith("#") && "figure" }, text.replace("#", ""));
  return h("table", {}, h("thead", {}, h("tr", {}, present.map(heading))), h("tbody", {}, rows));
}
