import type { Slot } from '../../../schemas/model/element-class.js';
import type { Stored } from './stored.js';

type BySlot = ReadonlyMap<Slot, ReadonlySet<string>>;

const none: BySlot = new Map();

/** An index of the elements that refer to each id. An id may be referred to before its element exists. */
export class Referrers {
  readonly #byTarget = new Map<string, Map<Slot, Set<string>>>();

  of(target: string): BySlot {
    return this.#byTarget.get(target) ?? none;
  }

  /** The elements that refer to `target` by the feature with this key, in any class or version that has the feature. */
  by(key: string | undefined, target: string): ReadonlySet<string>[] {
    return [...this.of(target)].flatMap(([slot, ids]) => (slot.key === key ? [ids] : []));
  }

  replace(before: Stored | undefined, after: Stored | undefined): void {
    if (before)
      for (const [slot, targets] of before.links)
        for (const target of targets) this.#delete(target, slot, before.id);
    if (after)
      for (const [slot, targets] of after.links)
        for (const target of targets) this.#add(target, slot, after.id);
  }

  #add(target: string, slot: Slot, id: string): void {
    let slots = this.#byTarget.get(target);
    if (!slots) this.#byTarget.set(target, (slots = new Map<Slot, Set<string>>()));
    slots.set(slot, (slots.get(slot) ?? new Set<string>()).add(id));
  }

  #delete(target: string, slot: Slot, id: string): void {
    const slots = this.#byTarget.get(target);
    const ids = slots?.get(slot);
    if (!slots || !ids?.delete(id) || ids.size > 0) return;
    slots.delete(slot);
    if (slots.size === 0) this.#byTarget.delete(target);
  }
}
