// Builds elements, and brings the page into line with them. Strings only ever
// become text nodes, so no key or name can become markup.

export const byID = (id) => document.getElementById(id);

// h makes an element. Attributes and children that are false or missing are left out.
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (isPresent(value)) setAttribute(element, name, value);
  }
  element.append(...nodes(children));
  return element;
}

// show makes children the content of parent. It changes only what differs, so
// that focus, scrolling and selected text survive. Rows that come and go are
// matched by their data-key.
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

function update(old, wanted) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== wanted.data && !isBeingCopied(old)) old.data = wanted.data;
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

function isBeingCopied(text) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(text, true);
}

function setAttribute(element, name, value) {
  // The content security policy forbids the attribute, but not the property.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

const isPresent = (value) => value !== false && value !== undefined && value !== null;
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
const nodes = (children) =>
  children.flat(Infinity).filter(isPresent).map((child) => (child instanceof Node ? child : new Text(child)));
