import { quoted } from '../../../base/text.js';
import type { Edit as WireEdit } from '../../../schemas/generated.js';
import { classOfToolsId, isToolsId } from '../../../schemas/model/default.js';
import { Refusal } from '../../../schemas/model/element-class.js';
import type { Metamodel } from '../../../schemas/model/metamodel.js';
import { containedBy, type ElementEdit, editOf } from './stored.js';

const maxIdLength = 1024;

/** Reads a user's edit. Throws a Refusal if it doesn't fit its class, or touches an element of the Tool's. */
export function checkedEdit(
  metamodel: Metamodel,
  { op, class: name, id, version, payload }: WireEdit,
): ElementEdit {
  if (id === '' || id.length > maxIdLength) throw new Refusal(`An id has 1 to ${maxIdLength} characters.`);
  if (version < 0) throw new Refusal(`The version of ${quoted(id)} is negative.`);
  const edit = op === 'remove' ? { id, version } : editOf(metamodel.classNamed(name), id, version, payload);
  const reserved = [id, ...containedBy(edit.element)].find(isToolsId);
  if (reserved !== undefined)
    throw new Refusal(
      `Ids with @ in front are the Tool's. ${quoted(reserved)} can be referred to, but not changed or contained.`,
    );
  for (const [slot, targets] of edit.element?.links ?? []) {
    const misfit = targets.find(
      (target) =>
        isToolsId(target) && slot.target !== '' && !classOfToolsId(target)?.lineage.has(slot.target),
    );
    if (misfit !== undefined)
      throw new Refusal(
        `${quoted(slot.name)} takes a ${slot.type}, and the Tool has none with the id ${quoted(misfit)}.`,
      );
  }
  return edit;
}
