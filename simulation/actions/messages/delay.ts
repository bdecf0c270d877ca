import { defineAction } from '../core/action.js';
import { onMessages, waitingOptions } from './on-messages.js';

export const delay = defineAction({
  description: 'Holds the message back while later ones pass',
  options: waitingOptions('How long to hold it'),
  plan: ({ by, jitter, ...fields }) => ({
    ...onMessages(fields, { kind: 'delay', delayMs: by, jitterMs: jitter }),
    holdsMs: by + jitter,
  }),
});
