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

/** What an element states of a role, and what the other ends state of it, count together. */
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

/** Throws a Refusal unless the element fits among the others. `referrers` includes it. */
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

/** Throws a Refusal if one of these would contain itself. Each container above them is looked at once. */
export function checkNoCycle(ids: readonly string[], referrers: Referrers): void {
  const containersOf = (child: string): string[] =>
    [...referrers.of(child)].flatMap(([slot, own]) => (slot.kind === 'containment' ? [...own] : []));
  const below = new Map([...closure(ids, containersOf)].map((id) => [id, 0]));
  for (const id of below.keys())
    for (const container of containersOf(id)) below.set(container, (below.get(container) ?? 0) + 1);
  const peeled = new Set([...below].flatMap(([id, count]) => (count === 0 ? [id] : [])));
  for (const id of peeled) {
    for (const container of containersOf(id))
      if (below.set(container, (below.get(container) ?? 0) - 1).get(container) === 0) peeled.add(container);
  }
  const caught = ids.find((id) => !peeled.has(id));
  if (caught !== undefined)
    throw new Refusal(`${quoted(caught)}, or something within it, would contain itself.`);
}

/** Those that name this element as their container, by the other role of a containment. */
export const claimedBy = (element: Stored | undefined, referrers: Referrers): string[] =>
  element?.type.references.flatMap(({ kind, oppositeKey }) =>
    kind === 'containment' ? referrers.by(oppositeKey, element.id).flatMap((ids) => [...ids]) : [],
  ) ?? [];

/** Of the released elements and all that they contain, those that nothing else still uses. */
export function unused(released: readonly string[], lookup: Lookup, referrers: Referrers): Stored[] {
  const present = (ids: readonly string[]): string[] => ids.filter((id) => lookup(id));
  const doomed = closure(present(released), (id) =>
    present([...containedBy(lookup(id)), ...claimedBy(lookup(id), referrers)]),
  );
  function isUsed(id: string): boolean {
    for (const ids of referrers.of(id).values()) for (const other of ids) if (!doomed.has(other)) return true;
    return false;
  }
  const usedBy = (id: string): string[] =>
    [
      ...(lookup(id)?.links.flatMap(([, targets]) => targets) ?? []),
      ...claimedBy(lookup(id), referrers),
    ].filter((target) => doomed.has(target));
  const kept = closure([...doomed].filter(isUsed), usedBy);
  return [...doomed].flatMap((id) => (kept.has(id) ? [] : (lookup(id) ?? [])));
}
