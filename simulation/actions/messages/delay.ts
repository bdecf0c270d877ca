import { defineAction } from '../core/action.js';
import { onMessages, waitingOptions } from './on-messages.js';

export const delay = defineAction({
  description: 'It is held while later ones pass. Healing releases it',
  options: waitingOptions('For how long'),
  plan: ({ by, jitter, ...fields }) => ({
    ...onMessages(fields, { kind: 'delay', delayMs: by, jitterMs: jitter }),
    holdsMs: by + jitter,
  }),
});
