// The keyspace: a column for each shard, or for each run of shards until one zooms in.

import { around, byID, h, show } from "./dom.js";
import { about, code, compact, count, named, paint, percent, plural, size } from "./format.js";
import { nobody } from "./types.js";

/** @import { Badge, Column, Run, Totals, View } from "./types.js" */

const minColumnPixels = 20; // room for a server's number
const maxColumns = 64; // the controller sends no more
const tickCharacterPixels = 6.7;
const maxTickCharacters = 16;

export class Strip {
  #element = byID("strip");
  #refresh;
  /** @type {View | undefined} */
  #latest;
  /** @type {Run[]} */
  #zooms = []; // windows, each within the one before
  /** @type {{ id?: string, slot: number | null }} */
  #selected = { slot: null }; // the ID outlives changes to other shards
  #singledOut = 0;

  // refresh is called when the strip needs a view of another window.
  /** @param {() => void} refresh */
  constructor(refresh) {
    this.#refresh = refresh;
    this.#element.addEventListener("keydown", (event) => this.#press(event));
    this.#element.addEventListener("click", (event) => this.#click(event));
    this.#element.addEventListener("dblclick", () => this.#zoomIn());
    byID("zoom-in").addEventListener("click", () => this.#zoomIn());
    byID("zoom-out").addEventListener("click", () => this.#zoomOut());
    byID("measure").addEventListener("change", () => this.#draw());
  }

  get query() {
    return { ...this.#zooms.at(-1), columns: this.#room };
  }

  /** @param {View} view @param {number} singledOut */
  update(view, singledOut) {
    this.#latest = view;
    this.#singledOut = singledOut;
    this.#draw();
  }

  // reveal selects a slot, and zooms in until it has a column to itself.
  /** @param {number} slot */
  reveal(slot) {
    const crowded = this.#view.strip.slots > this.#room;
    this.#zooms = crowded ? [{ first: Math.max(0, slot - (this.#room >> 1)), count: this.#room }] : [];
    this.#selected = { slot };
    this.#refresh();
  }

  get #room() {
    const pixels = this.#element.clientWidth || innerWidth - 140; // It is hidden until the first view.
    return Math.min(maxColumns, Math.max(4, Math.floor(pixels / minColumnPixels)));
  }

  get #view() {
    if (!this.#latest) throw new Error("the strip is hidden until its first view");
    return this.#latest;
  }

  get #columns() {
    return this.#view.strip.columns;
  }

  // Until somebody chooses, the selection follows the busiest column.
  get #current() {
    const { id, slot } = this.#selected;
    if (slot === null) return this.#columns.reduce((a, b) => (b.rate > a.rate ? b : a));
    return (
      this.#columns.find((c) => c.id === id && c.count === 1) ??
      this.#columns.find((c) => slot < c.first + c.count) ??
      this.#columns.reduce((_, last) => last)
    );
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const at = this.#columns.indexOf(this.#current);
    const action = {
      ArrowLeft: () => this.#step(at - 1),
      ArrowRight: () => this.#step(at + 1),
      Home: () => this.#step(0),
      End: () => this.#step(this.#columns.length - 1),
      Enter: () => this.#zoomIn(),
      Escape: () => this.#zoomOut(),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  /** @param {Event} event */
  #click(event) {
    const column = around(event, ".column");
    if (column) this.#step([...this.#element.children].indexOf(column));
  }

  // step selects the column at an index. Past either edge, it slides the window.
  /** @param {number} index */
  #step(index) {
    const { first, count, slots } = this.#view.strip;
    const slot = index < 0 ? first - 1 : first + count;
    if (this.#columns[index]) {
      this.#selected = { slot: this.#columns[index].first };
      this.#draw();
    } else if (this.#zooms.length > 0 && slot >= 0 && slot < slots) {
      this.#zooms.splice(-1, 1, { first: Math.max(0, slot - (count >> 1)), count });
      this.#selected = { slot };
      this.#refresh();
    }
  }

  #zoomIn() {
    const { first, count } = this.#current;
    if (count === 1 || (this.#zooms.at(-1)?.count ?? Infinity) <= count) return;
    const wanted = Math.max(count, this.#room);
    this.#zooms.push({ first: Math.max(0, first - ((wanted - count) >> 1)), count: wanted });
    this.#refresh();
  }

  #zoomOut() {
    if (this.#zooms.pop()) this.#refresh();
  }

  #draw() {
    const current = this.#current;
    this.#remember(current);
    const measure = document.querySelector("#measure [value=keys]:checked") ? "keys" : "rate";
    const top = roundUp(Math.max(...this.#columns.map((c) => c[measure])));
    const columns = this.#columns.map((c) => drawColumn(c, c[measure] / top, c === current, this.#singledOut));
    show(this.#element, columns);
    this.#element.setAttribute("aria-activedescendant", `column-${current.id}`);
    show(byID("scale"), [top, top / 2, 0].map((n) => h("span", {}, compact(n) + (n && measure === "rate" ? "/s" : ""))));
    show(byID("ticks"), drawTicks(this.#columns, this.#element.clientWidth));
    show(byID("extent"), describeExtent(this.#view));
    show(byID("selected"), describeColumn(current, this.#view.totals));
    // Not "disabled", which would drop the focus.
    byID("zoom-in").setAttribute("aria-disabled", String(current.count === 1));
    byID("zoom-out").setAttribute("aria-disabled", String(this.#zooms.length === 0));
  }

  /** @param {Column} current */
  #remember(current) {
    const { slot } = this.#selected;
    if (slot === null && document.activeElement !== this.#element) return;
    this.#selected = current.count === 1 ? { id: current.id, slot: current.first } : { slot: slot ?? current.first };
  }
}

// roundUp returns a round number for the top of the scale.
/** @param {number} n */
function roundUp(n) {
  const power = 10 ** Math.floor(Math.log10(Math.max(n, 1)));
  return [1, 2, 3, 4, 6, 8, 10].map((step) => step * power).find((top) => top >= n) ?? n;
}

/** @param {Column} column @param {number} height @param {boolean} selected @param {number} singledOut */
function drawColumn(column, height, selected, singledOut) {
  const owners = column.owners.items.toSorted((a, b) => a.number - b.number);
  const sole = owners.length === 1 && owners[0];
  /** @param {...Badge} servers */
  const faded = (...servers) => (singledOut && !servers.some((s) => s.number === singledOut) ? " faded" : "");
  const others = column.count - owners.reduce((sum, owner) => sum + owner.slots, 0);
  const summary = h("p", {}, describeColumn(column)).textContent;
  return h("div",
    { class: column.down ? "column unavailable" : "column", id: `column-${column.id}`, "data-key": column.id, role: "option", "aria-selected": String(selected), "aria-label": summary, title: summary },
    h("div", { class: "plot" },
      h("div", { class: `bar ${sole && sole.number ? paint(sole) : "mixed"}${faded(...owners)}`, style: `height: ${(100 * height).toFixed(1)}%` })),
    h("div", { class: "owners" },
      owners.map((owner) => h("div", { class: paint(owner) + faded(owner), style: `flex-grow: ${owner.slots}` }, sole && h("b", {}, owner.number || "–"))),
      others > 0 && h("div", { class: `mixed${faded()}`, style: `flex-grow: ${others}` }),
      column.pinned > 0 && h("i", { class: "pin" })),
    h("div", { class: column.pending ? `holder ${column.count === 1 ? paint(column.holder ?? nobody) : "mixed"}` : "holder" },
      column.pending > 0 && h("b", {}, "↑", column.count === 1 && column.holder?.number)));
}

// drawTicks labels as many bounds as fit, in two rows.
/** @param {Column[]} columns @param {number} pixels */
function drawTicks(columns, pixels) {
  const free = [0, 0];
  return columns.map((column, i) => {
    const characters = [...column.tick];
    const text = characters.length > maxTickCharacters ? `…${characters.slice(1 - maxTickCharacters).join("")}` : column.tick;
    const left = (i * pixels) / columns.length;
    const right = left + text.length * tickCharacterPixels + 10;
    const row = free.findIndex((edge) => edge <= left);
    if (!text || row < 0 || right > pixels + 16 || (row > 0 && column.count > 1)) return false;
    free[row] = right;
    return h("span", { class: `row-${row}`, style: `left: ${((100 * i) / columns.length).toFixed(3)}%` }, text);
  });
}

/** @param {View} view */
function describeExtent({ strip, placement }) {
  const each = strip.columns[0]?.count ?? 1;
  const columns = each > 1 ? `${count(each)} shards to a column` : "a column for each shard";
  if (strip.count === strip.slots) return `In ${placement === "hash" ? "ring" : "key"} order, ${columns}`;
  return `${count(strip.first + 1)} to ${count(strip.first + strip.count)} of ${count(strip.slots)}, ${columns}`;
}

/** @param {Column} column @param {Totals} [totals] */
function describeColumn(column, totals) {
  const { items: owners, omitted } = column.owners;
  /** @param {Badge} owner */
  const who = (owner) => (owner.number ? named(owner) : "no owner");
  const first = who(owners[0] ?? nobody);
  const single = column.count === 1;
  const facts = [
    code(column.span),
    !single && `${count(column.count)} shards`,
    owners.length === 1 ? first : [`${count(owners.length + omitted)} owners, led by `, first],
    `${count(column.rate)} requests/s` + (totals?.rate ? ` (${percent(Math.min(column.rate, totals.rate), totals.rate)})` : ""),
    column.down
      ? h("span", { class: "down" }, `${single ? "" : "partly "}unavailable: ${column.down} is down`)
      : `${about(column.estimated)}${plural(column.keys, "key")}, ${size(column.bytes)}`,
    column.pending > 0 && (single ? ["still held by ", named(column.holder ?? nobody)] : `${count(column.pending)} still held elsewhere`),
    column.pinned > 0 && (single ? "pinned by an operator’s move" : `${count(column.pinned)} pinned`),
  ];
  return facts.filter(Boolean).map((fact, i) => [i > 0 && " · ", h("span", {}, fact)]);
}
