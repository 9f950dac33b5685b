// Leads to the page of the controller's leader. A page may not call another
// member, so it cannot find a new leader by itself. It links to the members that
// it knows of, and the page at the end of such a link passes the reader on.

import { h } from "./dom.js";
import { savedMarks } from "./marks.js";

/** @import { Sibling } from "./types.js" */

/** @type {Sibling[]} */
let siblings = [];
let seeksLeader = new URLSearchParams(location.hash.slice(1)).has("leader");

/**
 * A member that did not answer this time is kept, since it may only have been slow.
 * @param {Sibling[]} latest
 */
export function learn(latest) {
  siblings = [...latest, ...siblings.filter((known) => !latest.some(({ address }) => address === known.address))];
}

/** Ends the search for the leader, so that a reload or a bookmark starts no other. */
export function arrive() {
  seeksLeader = false;
  if (location.hash) history.replaceState(null, "", location.pathname);
}

/** @param {Sibling} sibling */
const target = ({ url }) => `${url}#${new URLSearchParams({ leader: "", marks: savedMarks() })}`;

/** @param {Sibling} sibling */
const link = (sibling) => h("a", { href: target(sibling) }, sibling.url);

/**
 * Returns a link to the leader's page, if it is known. A reader who came for that page is taken there.
 * @param {string} address
 */
export function leadTo(address) {
  const leader = siblings.find((sibling) => sibling.address === address);
  if (leader && seeksLeader) {
    seeksLeader = false;
    location.replace(target(leader));
  }
  return leader && link(leader);
}

export function linksToOthers() {
  const others = siblings.filter(({ url }) => new URL(url).origin !== location.origin);
  return others.length > 0 && [" Another member will take you to the leader: ", others.map((other, i) => [i > 0 && " or ", link(other)]), "."];
}
