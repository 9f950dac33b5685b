// The outside world of a Go program under WebAssembly: a clock that jumps to the
// next timer, and random bytes from a seed. So a run depends on nothing but its input.
// tools/replay/host.go must give exactly the same answers.

// The error numbers of WASI, the system interface of WebAssembly.
const succeeded = 0;
const badFile = 8;
const notSupported = 52;

/** Thrown through the program when it exits. */
export class Exit extends Error {
  /** @param {number} status */
  constructor(status) {
    super(`exit status ${status}`);
    this.status = status;
  }
}

export class Host {
  #now = 1e9;
  #random;
  #input = new Uint8Array();
  /** @type {Map<number, Uint8Array<ArrayBuffer>[]>} by file descriptor */
  #output = new Map();
  #memory;
  #exports;

  /**
   * @param {WebAssembly.Module} module
   * @param {{args: string[], environment: string[], seed: number}} options
   */
  constructor(module, { args, environment, seed }) {
    this.#random = seed;
    const calls = this.#systemCalls(args, environment);
    const imports = WebAssembly.Module.imports(module).map(({ name }) => [name, calls[name] ?? (() => notSupported)]);
    this.#exports = new WebAssembly.Instance(module, { wasi_snapshot_preview1: Object.fromEntries(imports) }).exports;
    this.#memory = /** @type {WebAssembly.Memory} */ (this.#exports.memory);
  }

  /**
   * Calls one of the program's functions.
   * @param {string} name
   * @param {string} input for the program to read
   */
  call(name, input = "") {
    this.#input = new TextEncoder().encode(input);
    /** @type {() => void} */ (this.#exports[name])();
  }

  /**
   * Returns what has been written to a file descriptor since the last time.
   * @param {number} descriptor
   */
  take(descriptor) {
    const decoder = new TextDecoder();
    const text = (this.#output.get(descriptor) ?? []).map((bytes) => decoder.decode(bytes, { stream: true })).join("");
    this.#output.delete(descriptor);
    return text;
  }

  /** @param {number} start @param {number} length */
  #bytes(start, length) {
    return new Uint8Array(this.#memory.buffer, start >>> 0, length);
  }

  /** @param {number} address */
  #load(address) {
    return new DataView(this.#memory.buffer).getUint32(address >>> 0, true);
  }

  /** @param {number} address @param {number} value */
  #store(address, value) {
    new DataView(this.#memory.buffer).setUint32(address >>> 0, value, true);
    return succeeded;
  }

  /** @param {string[]} strings @param {number} count @param {number} size */
  #measure(strings, count, size) {
    this.#store(count, strings.length);
    return this.#store(size, strings.join("").length + strings.length);
  }

  /** @param {string[]} strings in ASCII @param {number} pointers @param {number} next */
  #copy(strings, pointers, next) {
    strings.forEach((text, i) => {
      this.#store(pointers + 4 * i, next);
      next += new TextEncoder().encodeInto(text + "\0", this.#bytes(next, text.length + 1)).written;
    });
    return succeeded;
  }

  /**
   * Most arguments are addresses in the program's memory.
   * @param {string[]} args
   * @param {string[]} environment
   * @returns {Record<string, (...args: number[]) => number>}
   */
  #systemCalls(args, environment) {
    return {
      clock_time_get: (_clock, _precision, time) => {
        this.#now++; // A loop that waits for the clock must see it move.
        this.#store(time, this.#now % 2 ** 32);
        return this.#store(time + 4, Math.floor(this.#now / 2 ** 32));
      },
      poll_oneoff: (subscription, event, _count, events) => {
        // The program has nothing to do until its next timer, so that time has come.
        this.#now += this.#load(subscription + 24) + this.#load(subscription + 28) * 2 ** 32;
        this.#bytes(event, 32).fill(0).set(this.#bytes(subscription, 8));
        return this.#store(events, 1);
      },
      random_get: (start, length) => {
        const bytes = this.#bytes(start, length);
        for (let i = 0; i < length; i++) {
          this.#random = (Math.imul(this.#random, 1664525) + 1013904223) >>> 0;
          bytes[i] = this.#random >>> 24;
        }
        return succeeded;
      },
      fd_write: (descriptor, buffers, count, written) => {
        const output = this.#output.get(descriptor) ?? [];
        this.#output.set(descriptor, output);
        let total = 0;
        for (let i = 0; i < count; i++) {
          const bytes = this.#bytes(this.#load(buffers + 8 * i), this.#load(buffers + 8 * i + 4));
          output.push(bytes.slice());
          total += bytes.length;
        }
        return this.#store(written, total);
      },
      fd_read: (_descriptor, buffers, _count, read) => {
        const next = this.#input.subarray(0, this.#load(buffers + 4));
        this.#bytes(this.#load(buffers), next.length).set(next);
        this.#input = this.#input.subarray(next.length);
        return this.#store(read, next.length);
      },
      args_sizes_get: (count, size) => this.#measure(args, count, size),
      args_get: (pointers, next) => this.#copy(args, pointers, next),
      environ_sizes_get: (count, size) => this.#measure(environment, count, size),
      environ_get: (pointers, next) => this.#copy(environment, pointers, next),
      proc_exit: (status) => {
        throw new Exit(status);
      },
      sched_yield: () => succeeded,
      fd_prestat_get: () => badFile, // There are no directories.
    };
  }
}
