import { stringify } from 'lossless-json';
import { OptionError } from '../../scenario/fault-plan.js';
import { defineAction } from '../core/action.js';
import { onMessages, selectionOptions } from './on-messages.js';

export const corrupt = defineAction({
  description: 'Damages the body of the message',
  options: {
    ...selectionOptions,
    how: {
      type: 'choice',
      choices: ['bitFlip', 'truncate', 'unparseable', 'field'],
      description: '`bitFlip` by default, or `field` if one is given',
    },
    field: { type: 'text', description: 'The field to change, as a path such as `order.total`' },
    value: { type: 'value', description: 'What the field becomes' },
  },
  plan({ field, value, how = field === undefined ? 'bitFlip' : 'field', ...fields }) {
    if (how === 'field' && field !== undefined && value !== undefined)
      return onMessages(fields, { kind: 'corrupt', damage: how, field, value: stringify(value) ?? '' });
    if (how !== 'field' && field === undefined && value === undefined)
      return onMessages(fields, { kind: 'corrupt', damage: how });
    throw new OptionError('To change a field, give both field and value, and no other how.');
  },
});
