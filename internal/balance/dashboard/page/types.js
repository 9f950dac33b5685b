// What the controller sends. The Go types of the same names say what the fields mean.

/**
 * @template Item
 * @typedef {{ items: Item[], omitted: number }} List
 */

/**
 * @typedef {{ name: string, number: number }} Badge
 * @typedef {{ term: number, members: { address: string, role: string, lag: number }[] }} Group
 * @typedef {Badge & Group & { state: string, shards: number, keys: number, bytes: number, room: number | null, rate: number }} Server
 * @typedef {{ shards: number, servers: number, up: number, keys: number, estimated: boolean, rate: number, busiest: number }} Totals
 * @typedef {{ first: number, count: number }} Run
 * @typedef {{ key: string, slot: number, span: string, owner?: Badge, holder?: Badge, down?: string }} Finding
 * @typedef {{ address: string, url: string }} Sibling
 */

/**
 * @typedef {Run & {
 *   id: string, span: string, tick: string, rate: number, keys: number, bytes: number, estimated: boolean,
 *   owners: List<Badge & { slots: number }>, holder?: Badge, pending: number, pinned: number, down?: string,
 * }} Column
 */

/**
 * @typedef {{
 *   id?: number, at?: string, from: Badge, to: Badge, spans: string, phase: string, froze: boolean,
 *   keys: number, millis?: number, down?: string, reason: string,
 * }} Move
 */

/**
 * @typedef {{
 *   config: number, placement: string, balancer: "off" | "on" | "paused", since: string, totals: Totals,
 *   strip: Run & { slots: number, columns: Column[] }, servers: List<Server>, controller: Group,
 *   moves: List<Move>, decisions: List<{ at: string, text: string }>,
 *   outages: List<string>, losses: List<string>, warnings: List<string>,
 * }} View
 */

/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */

export const nobody = { name: "", number: 0 };
