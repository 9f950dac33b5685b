// Text reaches the page only as text nodes, so nothing that a learner types or is sent can become markup.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...Child} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  fill(made, ...children);
  return made;
}

/** @param {Element} parent @param {...Child} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function find(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${id}`);
  return found;
}

/** @param {string} id */
export const panel = (id) => find(id, HTMLElement);

/**
 * @param {string} label
 * @param {string} key names the button, so that it keeps the focus when it is drawn again
 * @param {() => void} onClick
 */
export function button(label, key, onClick) {
  const made = element("button", "", label);
  made.type = "button";
  made.dataset.key = key;
  made.addEventListener("click", onClick);
  return made;
}

/**
 * Draws, and then puts the focus back where it was, or else on fallback.
 * @param {() => void} draw
 * @param {HTMLElement} fallback
 */
export function keepingFocus(draw, fallback) {
  const before = document.activeElement;
  draw();
  if (!(before instanceof HTMLElement) || before.isConnected) return;
  const same = [...document.querySelectorAll("button")].find((other) => other.dataset.key === before.dataset.key);
  (same ?? fallback).focus({ preventScroll: true });
}

/**
 * Shows what is between backquotes as code.
 * @param {string} text
 */
export const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? element("code", "", part) : part));

/**
 * Returns the class that gives a server its colour. The members of a group share one.
 * @param {string} host
 */
export function colourOf(host) {
  const index = ["a", "b", "c", "d"].indexOf(host.replace(/^(ant|bee|cat|[a-d]\d?)$/, (name) => name.charAt(0)));
  return index < 0 ? "colour-other" : `colour-${index}`;
}

/** @param {string} host */
export const hostName = (host) => element("b", `host ${colourOf(host)}`, host);

/** @param {number} nanoseconds */
export const seconds = (nanoseconds) => (nanoseconds / 1e9).toFixed(3);
