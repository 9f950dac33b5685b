// Everything but the strip. Each function turns part of a view into elements.

import { h } from "./dom.js";
import { clock, code, count, duration, named, paint, percent, plural, size, swatch } from "./format.js";

export function summary({ config, placement, balancer }) {
  const balancing = { off: "static", on: "dynamic", paused: "balancer paused" }[balancer];
  return `Config ${config} · ${placement} placement · ${balancing}`;
}

export function totals({ totals: t }) {
  const figures = {
    "Requests a second": count(t.rate),
    "Busiest server ÷ mean": t.rate >= 1 && t.up > 0 ? ((t.busiest * t.up) / t.rate).toFixed(2) : "–",
    "Servers up": `${count(t.up)} of ${count(t.servers)}`,
    Shards: count(t.shards),
    Keys: count(t.keys),
  };
  return Object.entries(figures).map(([name, figure]) => h("div", {}, h("dt", {}, name), h("dd", {}, figure)));
}

export function notices({ losses, warnings }) {
  const each = (list, kind, title) =>
    [...list.items, ...(list.omitted ? [`and ${count(list.omitted)} more, which kvctl status lists`] : [])]
      .map((text) => h("p", { class: `notice ${kind}` }, h("strong", {}, title), " ", text));
  return [each(losses, "bad", "Lost:"), each(warnings, "warning", "Warning:")];
}

export function finding({ key, span, owner, holder }) {
  const ownership = owner ? [", owned by ", named(owner)] : ", which has no owner";
  const custody = !holder ? ". No server holds it yet."
    : holder.number === owner?.number ? ", which holds it."
    : [". It is still held by ", named(holder), "."];
  return h("p", { class: "notice" }, code(key), " lies in ", code(span), ownership, custody);
}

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
      figure(count(server.keys)),
      figure(size(server.bytes)),
      limited && figure(server.room === 0 ? h("span", { class: "short" }, "full") : server.room ? size(server.room) : "no limit"),
      h("td", { class: "share" },
        h("div", { title: `${count(server.rate)} requests/s` },
          h("span", { class: "meter" }, h("span", { class: paint(server), style: `width: ${percent(server.rate, totals.busiest)}` })),
          h("span", {}, percent(server.rate, totals.rate))))));
  return [
    table(["Server", "State", grouped && "Leader", "#Shards", "#Keys", "#Size", limited && "#Room", "Share of load"], rows),
    servers.omitted > 0 && empty(`Not shown: ${plural(servers.omitted, "quieter server")}. kvctl status lists them all.`),
  ];
}

function leader({ members, term }) {
  const leading = members.find((member) => member.role === "leader");
  if (!leading) return "unknown";
  const up = members.filter((member) => member.role !== "down").length;
  return [h("bdi", {}, leading.address), " ", h("span", { class: up < members.length ? "short" : "quiet", title: `term ${term}` }, `${up}/${members.length} up`)];
}

export function controller({ controller: { members, term } }) {
  const describe = ({ address, role, lag }) =>
    h("span", {}, h("bdi", {}, address), " ", h("span", { class: `state ${role}` }, role, lag > 0 && `, ${count(lag)} behind`));
  return [h("strong", {}, "Controller"), members.map(describe), members.length > 1 && h("span", {}, `term ${term}`)];
}

export function moves({ moves }) {
  if (moves.items.length === 0) return empty("No moves so far.");
  const rows = moves.items.map((move) =>
    h("tr", { "data-key": move.id ?? `${move.from.number} ${move.to.number}` },
      h("td", { class: "quiet" }, move.id ?? "–"),
      h("td", { class: "spans", title: move.spans }, code(move.spans || "–"), move.down && h("small", {}, `${move.down} is down`)),
      h("td", {}, h("span", { role: "img", "aria-label": `from ${move.from.name} to ${move.to.name}` }, swatch(move.from), " → ", swatch(move.to))),
      h("td", { class: `phase ${move.phase}` }, progress(move), move.phase),
      figure(move.id ? count(move.keys) : ""),
      figure(move.millis ? duration(move.millis) : "")));
  return [
    table(["Move", "Range", "Route", "Phase", "#Keys", "#Time"], rows),
    moves.omitted > 0 && empty(`Not shown: ${plural(moves.omitted, "more move")}.`),
  ];
}

// progress has a dot for each phase, filled if the move got that far.
function progress({ id, froze, phase }) {
  const reached = [true, id > 0, froze, phase === "committed"];
  return h("span", { class: "steps" }, reached.map((yes) => h("i", { class: yes && "reached" })));
}

export function decisions({ decisions, balancer }) {
  if (balancer === "off") return empty("This controller is static. With --dynamic, it follows the load and gives its reasons here.");
  if (decisions.items.length === 0) return empty("The balancer has had nothing to do.");
  return h("ol", {}, decisions.items.map(({ at, text }) =>
    h("li", { "data-key": at + text }, h("time", { datetime: at }, clock(at)), h("span", {}, text))));
}

const empty = (text) => h("p", { class: "empty" }, text);
const figure = (text) => h("td", { class: "figure" }, text);

// A heading that starts with # stands over figures.
function table(headings, rows) {
  const heading = (text) => h("th", { scope: "col", class: text.startsWith("#") && "figure" }, text.replace("#", ""));
  return h("table", {}, h("thead", {}, h("tr", {}, headings.filter(Boolean).map(heading))), h("tbody", {}, rows));
}
