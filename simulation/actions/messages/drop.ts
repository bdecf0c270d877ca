import { defineAction } from '../core/action.js';
import { onMessages, selectionOptions } from './on-messages.js';

export const drop = defineAction({
  description: "The message vanishes. A publisher still gets its confirm, and a consumer's prefetch is freed",
  options: selectionOptions,
  plan: (fields) => onMessages(fields, { kind: 'drop' }),
});
