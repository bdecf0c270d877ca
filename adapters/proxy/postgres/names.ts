export const maxNames = 10_000;
const maxNamedBytes = 64 * 1024 * 1024;

/** A request that makes or closes a name. It is told whether the server carried it out. */
export type Change = (hasSucceeded: boolean) => void;

/**
 * The prepared statements or the portals of a session. A client may use a name before the request that makes it has been
 * answered, and that request may yet fail. So there is what the server is known to have, and what it is expected to have.
 * Beyond the limits, the oldest names are forgotten, and to run one of those counts as an unread write.
 */
export class Names<Entry extends { readonly bytes: number }> {
  readonly #confirmed = new Map<string, Entry>();
  readonly #proposed = new Map<string, { entry: Entry | undefined }>();
  #bytes = 0;

  confirmed(name: string): Entry | undefined {
    return this.#confirmed.get(name);
  }

  expected(name: string): Entry | undefined {
    const proposal = this.#proposed.get(name);
    return proposal ? proposal.entry : this.#confirmed.get(name);
  }

  propose(name: string, entry: Entry | undefined): Change {
    const proposal = { entry };
    this.#proposed.set(name, proposal);
    return (hasSucceeded) => {
      if (this.#proposed.get(name) === proposal) this.#proposed.delete(name);
      if (hasSucceeded) this.#set(name, entry);
    };
  }

  /** The unnamed one stays, since SQL cannot deallocate it. */
  clearNamed(): void {
    for (const name of this.#confirmed.keys()) if (name !== '') this.#set(name, undefined);
  }

  #set(name: string, entry: Entry | undefined): void {
    this.#bytes += (entry?.bytes ?? 0) - (this.#confirmed.get(name)?.bytes ?? 0);
    if (entry) this.#confirmed.set(name, entry);
    else this.#confirmed.delete(name);
    if (this.#confirmed.size <= maxNames && this.#bytes <= maxNamedBytes) return;
    for (const [oldest, { bytes }] of this.#confirmed) {
      if (this.#confirmed.size <= maxNames && this.#bytes <= maxNamedBytes) return;
      if (oldest === '') continue;
      this.#confirmed.delete(oldest);
      this.#bytes -= bytes;
    }
  }
}
