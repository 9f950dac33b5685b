// What the Go side sends. The Go types of the same names say what each field means.
// Times are in nanoseconds.

/**
 * @typedef {{from: number, to: number, name: string, range: string}} Stretch
 * @typedef {{key: string, value: string, phase: string, marks: string[]}} Row
 * @typedef {{host: string, config: number, phases: Stretch[], rows: Row[]}} Server
 * @typedef {{config: number, hashed: boolean, owners: Stretch[], holders: Stretch[], servers: Server[]}} Scene
 * @typedef {{at: number, host: string, to?: string, key?: string, event: string, text: string}} Entry
 * @typedef {{key: string, at: number, summary: string, meaning: string, story: Entry[]}} Violation
 * @typedef {{host: string, pending: string[], routes: Record<string, string>}} Client
 */

/**
 * In a fault seed, a message has no ID, and the learner cannot touch it.
 * @typedef {object} Message
 * @property {string} from
 * @property {string} to
 * @property {string} text
 * @property {boolean} isReply
 * @property {string} [id]
 * @property {boolean} [delayed]
 * @property {boolean} [blocked]
 * @property {boolean} [stray]
 */

/**
 * A fault seed's steps lack the optional fields.
 * @typedef {object} Step
 * @property {Scene} scene
 * @property {Message[]} messages
 * @property {Entry[]} entries
 * @property {Violation[]} violations
 * @property {number} [at]
 * @property {Client[]} [clients]
 * @property {[string, string][]} [cuts]
 * @property {boolean} [atRest]
 * @property {Record<string, Entry[]>} [stories]
 * @property {string[]} [unread]
 * @property {string} [refusal]
 */

/**
 * @typedef {{file: string, method: string, correct: string, flawed: string}} Flaw
 * @typedef {object} Puzzle
 * @property {string} name
 * @property {string} title
 * @property {string} situation
 * @property {string} goal
 * @property {string[]} hints
 * @property {string} rule
 * @property {string[] | null} setup
 * @property {Flaw} flaw
 * @typedef {{engine: string, seeds: string, puzzles: Puzzle[]}} Manifest
 */

/**
 * What the page asks of a worker, and its answer. A lab's answer leaves out the first `skip` steps.
 * @typedef {{module: WebAssembly.Module, puzzle: string, actions: string[], skip: number}} LabJob
 * @typedef {{module: WebAssembly.Module, seed: number}} SeedJob
 * @typedef {{steps: Step[], failure: string}} Outcome
 */

export {};
