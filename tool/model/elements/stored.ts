import { type ElementClass, Refusal, type Slot } from '../../../schemas/model/element-class.js';
import { quoted } from '../../../base/text.js';

/** An element as the snapshot keeps it. It never changes: an update replaces it. */
export interface Stored {
  id: string;
  type: ElementClass;
  version: number;
  payload: Buffer;
  /** The element's references, leaving out the empty ones. */
  links: readonly (readonly [slot: Slot, targets: readonly string[]])[];
  /** A number that rises in the order in which elements were added. Paging uses it as a cursor. */
  ordinal: number;
}

/** An edit of one element. If it has no `element`, it is a removal. */
export interface ElementEdit {
  id: string;
  version: number;
  element?: Stored;
}

export type Lookup = (id: string) => Stored | undefined;

const noLinks: Stored['links'] = [];

/** Throws a Refusal if the payload doesn't fit the class. */
export function editOf(type: ElementClass, id: string, version: number, payload: Buffer): ElementEdit {
  const values = type.decode(payload);
  if (values.id !== id) throw new Refusal(`The payload of ${quoted(id)} has the id ${quoted(values.id)}.`);
  const links = type.references
    .map((slot) => [slot, [values[slot.name] ?? []].flat() as string[]] as const)
    .filter(([, targets]) => targets.length > 0);
  return {
    id,
    version,
    element: { id, type, version, payload, links: links.length > 0 ? links : noLinks, ordinal: 0 },
  };
}

export const containedBy = (element: Stored | undefined): string[] =>
  element?.links.flatMap(([slot, targets]) => (slot.kind === 'containment' ? targets : [])) ?? [];

export const targetsOf = (element: Stored | undefined, key: string | undefined): readonly string[] =>
  element?.links.find(([slot]) => slot.key === key)?.[1] ?? [];
