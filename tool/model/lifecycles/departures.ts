import type { Ledger } from '../../../ledger/fold/ledger.js';

/** Notices when a process whose acks come before its work dies, falls silent, or loses a connection. */
export class EarlyAckerDepartures {
  readonly #ledger: Ledger;
  /** For each such process that was alive at the last look, the number of its latest break. */
  #alive = new Map<string, number | undefined>();

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  /** Whether that has happened since the last call. `stated` are the components with `acks: early`. */
  haveOccurred(alive: readonly string[], stated: readonly string[]): boolean {
    const { incarnations, flow } = this.#ledger;
    const acksEarly = (name: string): boolean => flow.autoAckers.has(name) || stated.includes(name);
    const [before, now] = [this.#alive, new Map<string, number | undefined>()];
    for (const id of alive) {
      const { components = [], severs = new Map<number, unknown>() } = incarnations.get(id) ?? {};
      if ([...components].some(acksEarly)) now.set(id, [...severs.keys()].at(-1));
    }
    this.#alive = now;
    return [...before].some(([id, lastBreak]) => !now.has(id) || now.get(id) !== lastBreak);
  }
}
