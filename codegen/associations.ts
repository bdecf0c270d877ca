import type { Feature } from '../schemas/model/descriptor.js';
import { quoted } from '../base/text.js';
import type { Association, DraftClass, Placed, Role } from './draft.js';

/** Reports a mistake at a `file:line`. */
export type Complain = (at: string, message: string) => void;

/**
 * Replaces an association by ordinary features. Normally each of its two classes gets a reference to the other. If
 * the association has a class of its own, that class gets a reference to each end instead.
 */
export function lowerAssociation(
  { roles: [first, second], class: link, at }: Placed<Association>,
  own: ReadonlyMap<string, DraftClass>,
  complain: Complain,
): void {
  if (first.contained && second.contained) return complain(at, 'Two roles cannot contain each other.');
  if (link === undefined && !first.navigable && !second.navigable)
    return complain(at, 'At least one role must be navigable.');

  for (const [role, other] of [
    [first, second],
    [second, first],
  ] as const satisfies [Placed<Role>, Placed<Role>][]) {
    const { name, class: type, description } = role;
    if (role.contained && (link !== undefined || !role.navigable))
      complain(role.at, 'A contained role must be navigable, and have no association class.');
    if (link === undefined && !role.navigable) continue;
    const holder = own.get(link ?? other.class);
    const opposite = {
      name: other.name,
      lower: other.lower,
      upper: other.upper,
      navigable: link === undefined && other.navigable,
    };
    // An element of an association class refers to exactly one element at each end. The multiplicity of the other
    // role then limits how many such elements may refer to the same one.
    const bounds = link === undefined ? { lower: role.lower, upper: role.upper } : { lower: 1, upper: 1 };
    const feature: Feature = {
      name,
      kind: role.contained ? 'containment' : 'reference',
      type,
      ...bounds,
      opposite,
      description,
    };
    if (holder) holder.features.push({ ...feature, at: role.at });
    else if (link !== undefined) return complain(at, `This metamodel declares no class ${quoted(link)}.`);
    else
      complain(
        other.at,
        `This metamodel declares no class ${quoted(other.class)}. If it belongs to a metamodel that this one extends, give ${quoted(name)} navigable: false.`,
      );
  }
}
