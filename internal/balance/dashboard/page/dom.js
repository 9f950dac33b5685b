// Builds elements, and brings the page into line with them. Strings only ever
// become text nodes, so no key or name can become markup.

/** @import { Child } from "./types.js" */

/** @param {string} id */
export function byID(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no ${id}`);
  return found;
}

/**
 * Returns the nearest element around an event's target that matches selector.
 * @param {Event} event @param {string} selector
 */
export const around = ({ target }, selector) => (target instanceof Element ? target.closest(selector) : null);

// Selected text is not updated, so that it can be copied.
export const hasSelection = () => getSelection()?.isCollapsed === false;

// h makes an element. Attributes and children that are false or missing are left out.
/** @param {string} tag @param {Record<string, string | number | false | undefined>} attributes @param {...Child} children */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (isPresent(value)) setAttribute(element, name, String(value));
  }
  element.append(...nodes(children));
  return element;
}

// show makes children the content of parent. It changes only what differs, so
// that focus, scrolling and selected text survive. Rows that come and go are
// matched by their data-key.
/** @param {Element} parent @param {...Child} children */
export function show(parent, ...children) {
  const wanted = nodes(children);
  const spare = Map.groupBy(parent.childNodes, identity);
  const kept = wanted.map((node) => {
    const old = spare.get(identity(node))?.shift();
    return old ? update(old, node) : node;
  });
  for (const unwanted of [...spare.values()].flat()) unwanted.remove();
  kept.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

/** @param {Node} old @param {Node} wanted */
function update(old, wanted) {
  if (!(old instanceof HTMLElement && wanted instanceof HTMLElement)) {
    if (old.nodeValue !== wanted.nodeValue && !isBeingCopied(old)) old.nodeValue = wanted.nodeValue;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  }
  show(old, ...wanted.childNodes);
  return old;
}

/** @param {Node} text */
const isBeingCopied = (text) => hasSelection() && getSelection()?.containsNode(text, true);

/** @param {HTMLElement} element @param {string} name @param {string} value */
function setAttribute(element, name, value) {
  // The content security policy forbids the attribute, but not the property.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/** @param {Child} value */
const isPresent = (value) => value !== false && value !== undefined && value !== null;

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof HTMLElement ? (node.dataset.key ?? "") : ""}`;

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (!isPresent(child)) return [];
  return [child instanceof Node ? child : new Text(String(child))];
}
