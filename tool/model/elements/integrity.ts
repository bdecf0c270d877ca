import { Refusal, type Slot } from '../../../schemas/model/element-class.js';
import { closure } from '../../../base/sets.js';
import { quoted } from '../../../base/text.js';
import type { Referrers } from './referrers.js';
import { containedBy, type Lookup, type Stored, targetsOf } from './stored.js';

function checkType(referrer: string, slot: Slot, target: Stored | undefined): void {
  if (target && slot.target !== '' && !target.type.lineage.has(slot.target))
    throw new Refusal(
      `${quoted(referrer)} has ${quoted(target.id)} in ${quoted(slot.name)}, which takes a ${slot.type} and no ${target.type.name}.`,
    );
}

/**
 * Checks the upper bound of a role. Either end of a two-way association may state a link, so both are counted together.
 */
function checkRole(id: string, role: string, upper: number | null, parts: readonly Iterable<string>[]): void {
  if (upper === null) return;
  const all = new Set<string>();
  for (const part of parts) {
    for (const other of part)
      if (all.add(other).size > upper)
        throw new Refusal(
          `${quoted(id)} would have more than ${upper} as ${quoted(role)}: ${[...all].slice(0, 5).map(quoted).join(', ')}.`,
        );
  }
}

/**
 * Throws a Refusal if the element breaks the type or multiplicity of a reference. `referrers` must already include it.
 */
export function checkIntegrity(element: Stored, lookup: Lookup, referrers: Referrers): void {
  const { id, type } = element;
  for (const [slot, ids] of referrers.of(id)) {
    if (slot.target !== '' && !type.lineage.has(slot.target)) checkType([...ids][0] ?? '', slot, element);
  }
  for (const [slot, targets] of element.links) {
    const { key, opposite, oppositeKey } = slot;
    for (const target of targets) {
      checkType(id, slot, lookup(target));
      if (opposite && opposite.upper !== null)
        checkRole(target, opposite.name, opposite.upper, [
          targetsOf(lookup(target), oppositeKey),
          ...referrers.by(key, target),
        ]);
    }
    if (oppositeKey !== undefined)
      checkRole(id, slot.name, slot.upper, [targets, ...referrers.by(oppositeKey, id)]);
  }
}

/**
 * Throws a Refusal if one of these elements would contain itself. This is a topological sort of them and of all their
 * containers, and whatever it leaves over is in a cycle or contains one.
 */
export function checkNoCycle(ids: readonly string[], referrers: Referrers): void {
  const containersOf = (child: string): string[] =>
    [...referrers.of(child)].flatMap(([slot, own]) => (slot.kind === 'containment' ? [...own] : []));
  const childCounts = new Map([...closure(ids, containersOf)].map((id) => [id, 0]));
  for (const id of childCounts.keys())
    for (const container of containersOf(id))
      childCounts.set(container, (childCounts.get(container) ?? 0) + 1);
  const acyclic = new Set([...childCounts].flatMap(([id, count]) => (count === 0 ? [id] : [])));
  for (const id of acyclic) {
    for (const container of containersOf(id))
      if (childCounts.set(container, (childCounts.get(container) ?? 0) - 1).get(container) === 0)
        acyclic.add(container);
  }
  const cyclic = ids.find((id) => !acyclic.has(id));
  if (cyclic !== undefined)
    throw new Refusal(`${quoted(cyclic)}, or something within it, would contain itself.`);
}

/** The elements that name this one as their container. They are contained in it even if it does not list them. */
export const claimedBy = (element: Stored | undefined, referrers: Referrers): string[] =>
  element?.type.references.flatMap(({ kind, oppositeKey }) =>
    kind === 'containment' ? referrers.by(oppositeKey, element.id).flatMap((ids) => [...ids]) : [],
  ) ?? [];

/**
 * Finds the elements to remove because their container has let go of them. Of the `released` elements and all that they
 * contain, it returns those to which no remaining element refers.
 */
export function unused(released: readonly string[], lookup: Lookup, referrers: Referrers): Stored[] {
  const present = (ids: readonly string[]): string[] => ids.filter((id) => lookup(id));
  const candidates = closure(present(released), (id) =>
    present([...containedBy(lookup(id)), ...claimedBy(lookup(id), referrers)]),
  );
  function isUsed(id: string): boolean {
    for (const ids of referrers.of(id).values())
      for (const other of ids) if (!candidates.has(other)) return true;
    return false;
  }
  const usedBy = (id: string): string[] =>
    [
      ...(lookup(id)?.links.flatMap(([, targets]) => targets) ?? []),
      ...claimedBy(lookup(id), referrers),
    ].filter((target) => candidates.has(target));
  const kept = closure([...candidates].filter(isUsed), usedBy);
  return [...candidates].flatMap((id) => (kept.has(id) ? [] : (lookup(id) ?? [])));
}
