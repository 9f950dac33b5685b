// A server's number gives it its colour and pattern. A controller forgets the
// numbers when it restarts, so the browser remembers the ones that it has shown.

/** @import { Badge, View } from "./types.js" */

const storageKey = "shardkv marks";

/** @type {Map<string, number>} */
const marks = new Map();

/** Takes the marks from the link that led here, or else from an earlier visit. */
function recall() {
  try {
    const saved = new URLSearchParams(location.hash.slice(1)).get("marks") ?? localStorage.getItem(storageKey);
    for (const [name, number] of JSON.parse(saved ?? "[]")) {
      if (Number.isSafeInteger(number) && number > 0 && !isTaken(number)) marks.set(String(name), number);
    }
  } catch {
    // The page works without them.
  }
}

/** @param {number} number */
const isTaken = (number) => [...marks.values()].includes(number);

export const savedMarks = () => JSON.stringify([...marks]);

/**
 * Gives a badge the number that its server has had on this page.
 * @param {Badge | undefined} badge
 */
export function mark(badge) {
  if (!badge?.number) return;
  if (!marks.has(badge.name)) {
    let free = isTaken(badge.number) ? 1 : badge.number;
    while (isTaken(free)) free++;
    marks.set(badge.name, free);
  }
  badge.number = marks.get(badge.name) ?? 0;
}

/** @param {View} view */
export function markAll({ servers, strip, moves }) {
  if (servers.omitted === 0) {
    const present = new Set(servers.items.map((server) => server.name));
    for (const name of marks.keys()) if (!present.has(name)) marks.delete(name);
  }
  servers.items.forEach(mark);
  servers.items.sort((a, b) => a.number - b.number);
  for (const column of strip.columns) [...column.owners.items, column.holder].forEach(mark);
  for (const move of moves.items) [move.from, move.to].forEach(mark);
  try {
    localStorage.setItem(storageKey, savedMarks());
  } catch {
    // A browser may forbid storage. The marks then last until the page is closed.
  }
}

recall();
