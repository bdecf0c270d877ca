import { defineAction } from '../core/action.js';
import { onMessages, waitingOptions } from './on-messages.js';

export const slow = defineAction({
  description:
    'The consumer gets its messages one at a time and in order, each after a wait. Healing hands over the rest',
  options: waitingOptions('What each message takes'),
  plan: ({ by, jitter, ...fields }) => ({
    ...onMessages(fields, { kind: 'slow', delayMs: by, jitterMs: jitter }, true),
    holdsMs: by + jitter,
  }),
});
