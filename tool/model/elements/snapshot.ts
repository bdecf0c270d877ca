import type { ChangeCause, ElementChange } from '../../../schemas/generated.js';
import { defaultMetamodel } from '../../../schemas/model/default.js';
import { isMany } from '../../../schemas/model/descriptor.js';
import {
  type Element,
  type ElementClass,
  type ModelElement,
  Refusal,
} from '../../../schemas/model/element-class.js';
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
  tombstones: readonly [Map<string, number>, Map<string, number>];
}

export type SavedElement = ReturnType<typeof wireForm> & { ordinal: number };

export const maxElements = 2_000_000;
const maxBytes = 2 ** 30;
const tombstonesPerGeneration = 100_000;

function checkDistinct(edits: readonly ElementEdit[]): void {
  const seen = new Set<string>();
  const twice = edits.find(({ id }) => seen.has(id) || !seen.add(id));
  if (twice) throw new Refusal(`${quoted(twice.id)} stands twice in one mutation.`);
}

/** The live model of one system: elements of any class, by id. */
export class Snapshot {
  readonly listeners = new Set<(step: SnapshotChange) => void>();
  /** How many changes there have been. */
  sequence = 0;
  readonly #elements = new Map<string, Stored>();
  readonly #referrers = new Referrers();
  readonly #counts = new Map<ElementClass, number>();
  /** Versions of removed elements, so that a repeated `add` doesn't bring one back. The older half is dropped at once. */
  #tombstones = [new Map<string, number>(), new Map<string, number>()] as const;
  #bytes = 0;

  readonly get = (id: string): Stored | undefined => this.#elements.get(id);

  /** In the order in which they were added. */
  elements(): MapIterator<Stored> {
    return this.#elements.values();
  }

  get counts(): ReadonlyMap<ElementClass, number> {
    return this.#counts;
  }

  versionOf(id: string): number {
    return (
      this.#elements.get(id)?.version ?? this.#tombstones[0].get(id) ?? this.#tombstones[1].get(id) ?? -1
    );
  }

  /** Applies all the edits that are newer than their elements, or throws a Refusal and applies none. Returns how many elements changed. */
  apply(edits: readonly ElementEdit[], cause: ChangeCause, isOwn = false): number {
    const staged = new Map<string, ElementEdit>();
    if (edits.length > 1) checkDistinct(edits);
    for (const edit of edits) if (edit.version > this.versionOf(edit.id)) staged.set(edit.id, edit);
    if (staged.size < edits.length) for (const id of this.#orphansIn(edits, staged)) staged.delete(id);
    const pairs = [...staged.values()].map((edit) => [this.get(edit.id), edit] as const);
    for (const [before, { element }] of pairs) this.#referrers.replace(before, element);
    try {
      // Nothing that a user has stored may keep the Tool from telling what it sees.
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
    // What the mutation itself states is not taken away by it.
    const unstated = (id: string): Stored | undefined => (staged.has(id) ? undefined : this.get(id));
    for (const element of released.length > 0 ? unused(released, unstated, this.#referrers) : []) {
      this.#referrers.replace(element, undefined);
      steps.push(this.#commit(element, { id: element.id, version: element.version }, cause));
    }
    const changes = steps.filter((step) => step !== undefined);
    for (const step of changes) for (const listen of this.listeners) listen(step);
    return changes.length;
  }

  /** For what the Tool works out itself, in the default metamodel. What is unchanged is left alone. */
  derive(elements: readonly ModelElement[], cause: ChangeCause, removed: readonly string[] = []): void {
    const puts = defaultMetamodel
      .flatten([...new Map(elements.map((element) => [element.id, element])).values()])
      .filter(({ id, payload }) => !this.get(id)?.payload.equals(payload))
      .map(({ type, id, payload }) => editOf(type, id, this.versionOf(id) + 1, payload));
    const removals = removed.filter(this.get).map((id) => ({ id, version: this.versionOf(id) + 1 }));
    if (puts.length + removals.length > 0) this.apply([...puts, ...removals], cause, true);
  }

  /** Each role of a two-way association also has what the other end states. */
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
    return { sequence: this.sequence, tombstones: this.#tombstones };
  }

  restore({ sequence, tombstones }: SavedSnapshot): void {
    this.sequence = sequence;
    this.#tombstones = tombstones;
  }

  *saveElements(): Generator<SavedElement> {
    for (const element of this.elements()) yield { ...wireForm(element), ordinal: element.ordinal };
  }

  /** No listener hears of them. */
  restoreElements(
    elements: readonly SavedElement[],
    classOf: (metamodel: string, name: string) => ElementClass,
  ): void {
    for (const { metamodel, class: name, id, version, payload, ordinal } of elements) {
      // A copy, or each element would keep the whole checkpoint in memory.
      const { element } = editOf(classOf(metamodel, name), id, version, Buffer.from(payload));
      if (element) this.#elements.set(id, Object.assign(element, { ordinal }));
      this.#referrers.replace(undefined, element);
      this.#count(element, 1);
    }
  }

  /** What would come back alone, with a tree whose root has been removed since. */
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
      if (this.#tombstones[0].set(id, version).size >= tombstonesPerGeneration)
        this.#tombstones = [new Map(), this.#tombstones[0]];
    }
    this.#count(before, -1);
    this.#count(after, 1);
    const shown = after ?? before;
    if (!shown) return undefined;
    const op = after ? (before ? 'update' : 'add') : 'remove';
    return { before, after, change: { ...wireForm(shown), op, version, cause, sequence: ++this.sequence } };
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
