import { defineAction } from '../core/action.js';
import { onMessages, waitingOptions } from './on-messages.js';

export const slow = defineAction({
  description: 'Gives the consumer its messages one at a time and in order, each after a wait',
  options: waitingOptions('How long each message waits'),
  plan: ({ by, jitter, ...fields }) => ({
    ...onMessages(fields, { kind: 'slow', delayMs: by, jitterMs: jitter }, true),
    holdsMs: by + jitter,
  }),
});
