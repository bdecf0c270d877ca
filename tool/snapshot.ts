import type { ChangeCause, Mutation } from '../schemas/generated.js';

export type Element = Pick<Mutation, 'class' | 'id' | 'version' | 'payload'>;
export type ElementChange = Element & Pick<Mutation, 'op'> & { cause: ChangeCause };

const maxElements = 1_000_000;
const maxTombstones = 10_000;
const nothing = Buffer.alloc(0);

/** The live model of one system: elements of any class, by id. */
export class Snapshot {
  readonly #elements = new Map<string, Element>();
  /** Versions of removed elements, so that a repeated `add` doesn't bring one back. */
  readonly #tombstones = new Map<string, number>();
  readonly #onChange: (change: ElementChange) => void;

  constructor(onChange: (change: ElementChange) => void) {
    this.#onChange = onChange;
  }

  elements(): Iterable<Element> {
    return this.#elements.values();
  }

  has(className: string, id: string): boolean {
    return this.#elements.has(`${className}/${id}`);
  }

  /** A mutation that is not newer than its element changes nothing. */
  apply(mutation: Element & Pick<Mutation, 'op'>, cause: ChangeCause): boolean {
    const element = {
      class: mutation.class,
      id: mutation.id,
      version: mutation.version,
      payload: mutation.payload,
    };
    const key = `${element.class}/${element.id}`;
    const existed = this.#elements.has(key);
    if (element.version <= this.#versionOf(key)) return false;
    if (mutation.op === 'remove') {
      this.#elements.delete(key);
      this.#tombstones.set(key, element.version);
      const [oldest = key] = this.#tombstones.keys();
      if (this.#tombstones.size > maxTombstones) this.#tombstones.delete(oldest);
      if (existed) this.#onChange({ ...element, op: 'remove', cause });
      return true;
    }
    if (!existed && this.#elements.size >= maxElements) throw new Error('the system has too many elements');
    this.#tombstones.delete(key);
    this.#elements.set(key, element);
    this.#onChange({ ...element, op: existed ? 'update' : 'add', cause });
    return true;
  }

  /** For what the Tool works out itself. A null payload removes the element. */
  derive(className: string, id: string, payload: Buffer | null, cause: ChangeCause): void {
    const key = `${className}/${id}`;
    const current = this.#elements.get(key);
    if (payload ? current?.payload.equals(payload) : !current) return;
    const version = this.#versionOf(key) + 1;
    this.apply(
      { op: payload ? 'update' : 'remove', class: className, id, version, payload: payload ?? nothing },
      cause,
    );
  }

  #versionOf(key: string): number {
    return this.#elements.get(key)?.version ?? this.#tombstones.get(key) ?? -1;
  }
}
