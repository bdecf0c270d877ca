import { defineAction } from '../core/action.js';
import { onMessages, selectionOptions } from './on-messages.js';

export const drop = defineAction({
  description: 'Discards the message, and tells neither side',
  options: selectionOptions,
  plan: (fields) => onMessages(fields, { kind: 'drop' }),
});
