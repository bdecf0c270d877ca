import { defineAction } from '../core/action.js';
import { onMessages, selectionOptions } from './on-messages.js';

export const duplicate = defineAction({
  description: "It comes twice. A publisher gets one confirm, and the broker the consumer's first answer",
  options: selectionOptions,
  plan: (fields) => onMessages(fields, { kind: 'duplicate' }),
});
