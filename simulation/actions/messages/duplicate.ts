import { defineAction } from '../core/action.js';
import { onMessages, selectionOptions } from './on-messages.js';

export const duplicate = defineAction({
  description: 'Sends the message twice',
  options: selectionOptions,
  plan: (fields) => onMessages(fields, { kind: 'duplicate' }),
});
