import { EventEmitter } from 'node:events';
import type { ChangeCause, ElementChange } from '../../../schemas/generated.js';
import { defaultMetamodel, isLifecycleId } from '../../../schemas/model/default.js';
import { isMany } from '../../../schemas/model/descriptor.js';
import {
  type Element,
  type ElementClass,
  type ModelElement,
  Refusal,
} from '../../../schemas/model/element-class.js';
import { lruMap } from '../../../base/lru.js';
import { closure } from '../../../base/sets.js';
import { quoted } from '../../../base/text.js';
import { checkIntegrity, checkNoCycle, claimedBy, unused } from './integrity.js';
import { Referrers } from './referrers.js';
import { containedBy, type ElementEdit, editOf, type Stored } from './stored.js';

export interface SnapshotChange {
  before: Stored | undefined;
  after: Stored | undefined;
  change: Omit<ElementChange, 'timeMs'>;
}

export interface SavedSnapshot {
  sequence: number;
  /** The stored format has two maps, the newer one first. Each has its oldest removal first. */
  tombstones: readonly [Map<string, number>, Map<string, number>];
}

export type SavedElement = ReturnType<typeof wireForm> & { ordinal: number };

const maxElements = 2_000_000;
const maxBytes = 2 ** 30;
const maxTombstones = 100_000;

function checkDistinct(edits: readonly ElementEdit[]): void {
  const seen = new Set<string>();
  const twice = edits.find(({ id }) => seen.has(id) || !seen.add(id));
  if (twice) throw new Refusal(`${quoted(twice.id)} stands twice in one mutation.`);
}

/**
 * The current elements of one system, of any class, by id. It emits `change` for each element that a mutation changed.
 */
export class Snapshot extends EventEmitter<{ change: [SnapshotChange] }> {
  /** How many changes there have been. */
  sequence = 0;
  readonly #elements = new Map<string, Stored>();
  readonly #referrers = new Referrers();
  readonly #counts = new Map<ElementClass, number>();
  /** The versions of removed elements, so that a repeated `add` does not bring one back. */
  readonly #tombstones = lruMap<string, number>(maxTombstones);
  #bytes = 0;

  constructor() {
    super();
    // Each subscription is a listener, and the system's model limits their number.
    this.setMaxListeners(0);
  }

  readonly get = (id: string): Stored | undefined => this.#elements.get(id);

  /** The elements in the order in which they were added. */
  elements(): MapIterator<Stored> {
    return this.#elements.values();
  }

  get counts(): ReadonlyMap<ElementClass, number> {
    return this.#counts;
  }

  versionOf(id: string): number {
    return this.#elements.get(id)?.version ?? this.#tombstones.peek(id) ?? -1;
  }

  /**
   * Applies all the edits that are newer than their elements, or throws a Refusal and applies none. Returns how many
   * elements changed. `isOwn` marks the Tool's own edits, which are not checked.
   */
  apply(edits: readonly ElementEdit[], cause: ChangeCause, isOwn = false): number {
    const staged = new Map<string, ElementEdit>();
    if (edits.length > 1) checkDistinct(edits);
    for (const edit of edits) if (edit.version > this.versionOf(edit.id)) staged.set(edit.id, edit);
    if (staged.size < edits.length) for (const id of this.#orphansIn(edits, staged)) staged.delete(id);
    const pairs = [...staged.values()].map((edit) => [this.get(edit.id), edit] as const);
    for (const [before, { element }] of pairs) this.#referrers.replace(before, element);
    try {
      // The Tool's own edits skip the checks, so that no element of a user's can stop it from recording what it sees.
      if (!isOwn) this.#check(pairs, staged);
    } catch (error) {
      for (const [before, { element }] of pairs) this.#referrers.replace(element, before);
      throw error;
    }
    const steps = pairs.map(([before, edit]) => this.#commit(before, edit, cause));
    const released = pairs.flatMap(([before, { element }]) => [
      ...containedBy(before),
      ...(element ? [] : claimedBy(before, this.#referrers)),
    ]);
    // An element that this mutation puts is never removed by it as unused.
    const unstated = (id: string): Stored | undefined => (staged.has(id) ? undefined : this.get(id));
    for (const element of released.length > 0 ? unused(released, unstated, this.#referrers) : []) {
      this.#referrers.replace(element, undefined);
      steps.push(this.#commit(element, { id: element.id, version: element.version }, cause));
    }
    const changes = steps.filter((step) => step !== undefined);
    for (const step of changes) this.emit('change', step);
    return changes.length;
  }

  /**
   * Puts and removes the Tool's own elements, which are of the default metamodel. An unchanged element is left alone.
   */
  derive(elements: readonly ModelElement[], cause: ChangeCause, removed: readonly string[] = []): void {
    const puts = defaultMetamodel
      .flatten([...new Map(elements.map((element) => [element.id, element])).values()])
      .filter(({ id, payload }) => !this.get(id)?.payload.equals(payload))
      .map(({ type, id, payload }) => editOf(type, id, this.versionOf(id) + 1, payload));
    const removals = removed.filter(this.get).map((id) => ({ id, version: this.versionOf(id) + 1 }));
    if (puts.length + removals.length > 0) this.apply([...puts, ...removals], cause, true);
  }

  /** The element's values, with the links added that only the other end of a two-way association states. */
  connected(element: Stored): Element {
    const values = element.type.decode(element.payload);
    const roles = element.type.references.flatMap((slot): [string, unknown][] => {
      const others = this.#referrers.by(slot.oppositeKey, element.id).flatMap((ids) => [...ids]);
      const all = [...new Set([values[slot.name] ?? [], others].flat())];
      return others.length > 0 ? [[slot.name, isMany(slot) ? all : all[0]]] : [];
    });
    return { ...values, ...Object.fromEntries(roles) };
  }

  save(): SavedSnapshot {
    return {
      sequence: this.sequence,
      tombstones: [new Map(this.#tombstones.rentries() as Iterable<[string, number]>), new Map()],
    };
  }

  restore({ sequence, tombstones }: SavedSnapshot): void {
    this.sequence = sequence;
    for (const [id, version] of [...tombstones[1], ...tombstones[0]]) this.#tombstones.set(id, version);
  }

  *saveElements(): Generator<SavedElement> {
    for (const element of this.elements()) yield { ...wireForm(element), ordinal: element.ordinal };
  }

  /** Adds saved elements without emitting any change. */
  restoreElements(
    elements: readonly SavedElement[],
    classOf: (metamodel: string, name: string) => ElementClass,
  ): void {
    for (const { metamodel, class: name, id, version, payload, ordinal } of elements) {
      // The payload is copied, because a slice would keep the whole checkpoint in memory.
      const { element } = editOf(classOf(metamodel, name), id, version, Buffer.from(payload));
      if (element) this.#elements.set(id, Object.assign(element, { ordinal }));
      this.#referrers.replace(undefined, element);
      this.#count(element, 1);
    }
  }

  /**
   * A repeated mutation may hold a tree whose root has since been removed. The root's edit is then ignored as old, and
   * this finds the elements inside it, which must not come back without it.
   */
  #orphansIn(edits: readonly ElementEdit[], staged: ReadonlyMap<string, ElementEdit>): Set<string> {
    const within = (edit: ElementEdit | undefined): string[] =>
      containedBy(edit?.element).filter((id) => !this.get(id));
    return closure(edits.filter(({ id }) => !staged.has(id) && !this.get(id)).flatMap(within), (id) =>
      within(staged.get(id)),
    );
  }

  #check(
    pairs: readonly (readonly [Stored | undefined, ElementEdit])[],
    staged: ReadonlyMap<string, ElementEdit>,
  ): void {
    const lookup = (id: string): Stored | undefined =>
      staged.has(id) ? staged.get(id)?.element : this.get(id);
    let [count, bytes] = [this.#elements.size, this.#bytes];
    for (const [before, { element }] of pairs) {
      count += Number(element !== undefined) - Number(before !== undefined);
      bytes += (element?.payload.length ?? 0) - (before?.payload.length ?? 0);
      if (!element) continue;
      if (before && before.type.qualified !== element.type.qualified)
        throw new Refusal(
          `${quoted(element.id)} is a ${before.type.qualified}, and cannot become a ${element.type.qualified}. Remove it first.`,
        );
      checkIntegrity(element, lookup, this.#referrers);
    }
    const containers = pairs.flatMap(([, { id, element }]) => (containedBy(element).length > 0 ? [id] : []));
    if (containers.length > 0) checkNoCycle(containers, this.#referrers);
    if (count > maxElements || bytes > maxBytes)
      throw new Refusal(`A system can have at most ${maxElements} elements, of 1 GiB together.`);
  }

  #commit(
    before: Stored | undefined,
    { id, version, element: after }: ElementEdit,
    cause: ChangeCause,
  ): SnapshotChange | undefined {
    if (after) {
      after.ordinal = before?.ordinal ?? this.sequence + 1;
      this.#elements.set(id, after);
    } else {
      this.#elements.delete(id);
      // The elements of lifecycles come and go in such numbers that they would push out the tombstones of users.
      if (!isLifecycleId(id)) this.#tombstones.set(id, version);
    }
    this.#count(before, -1);
    this.#count(after, 1);
    const shown = after ?? before;
    if (!shown) return undefined;
    const op = after ? (before ? 'update' : 'add') : 'remove';
    return {
      before,
      after,
      change: Object.assign(wireForm(shown), { op, version, cause, sequence: ++this.sequence } as const),
    };
  }

  #count(element: Stored | undefined, step: 1 | -1): void {
    if (!element) return;
    const count = (this.#counts.get(element.type) ?? 0) + step;
    this.#bytes += step * element.payload.length;
    if (count > 0) this.#counts.set(element.type, count);
    else this.#counts.delete(element.type);
  }
}

export const wireForm = ({
  id,
  type,
  version,
  payload,
}: Stored): Pick<ElementChange, 'class' | 'metamodel' | 'id' | 'version' | 'payload'> => ({
  class: type.name,
  metamodel: type.from,
  id,
  version,
  payload,
});
