// Numbers and servers, as every part of the page writes them.

import { h } from "./dom.js";

/** @import { Badge } from "./types.js" */

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => whole.format(n);
/** @param {number} n */
export const compact = (n) => brief.format(n);
/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
/** @param {boolean} estimated */
export const about = (estimated) => (estimated ? "about " : "");
/** @param {number} part @param {number} all */
export const percent = (part, all) => `${(all > 0 ? (100 * part) / all : 0).toFixed(1)}%`;
/** @param {string | number} time */
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

/** @param {number} millis */
export function duration(millis) {
  if (millis >= 1000) return `${(millis / 1000).toFixed(1)} s`;
  return `${millis.toFixed(millis < 10 ? 1 : 0)} ms`;
}

/** @param {number} bytes */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${units[power]}`;
}

const looks = 8; // colours in the style sheet, and as many patterns

// paint returns a server's classes. The patterns shift with each round of the
// colours, so 64 servers all look different.
/** @param {Badge} server */
export function paint({ number }) {
  if (!number) return "paint nobody";
  const i = number - 1;
  return `paint colour-${i % looks} pattern-${(i + Math.floor(i / looks)) % looks}`;
}

/** @param {Badge} server */
export const swatch = (server) =>
  h("span", { class: `swatch ${paint(server)}`, title: server.name }, h("b", {}, server.number || "–"));

/** @param {Badge} server */
export const named = (server) => h("span", { class: "named" }, swatch(server), " ", h("bdi", {}, server.name));

/** @param {string} text */
export const code = (text) => h("code", {}, text);
