import { defineAction } from '../core/action.js';
import { callOptions, onCalls } from './on-calls.js';

export const delayReply = defineAction({
  description: 'Lets a call do its work, and holds back its answer',
  options: {
    ...callOptions,
    by: {
      type: 'duration',
      required: true,
      min: 1,
      max: 3_600_000,
      description: 'How long to hold the answer',
    },
    step: {
      type: 'choice',
      choices: ['commit', 'request'],
      default: 'commit',
      description: 'Hold the answer to a commit or an HTTP write, or to the first call of any kind',
    },
  },
  plan: ({ by, step, ...fields }) => ({
    ...onCalls(fields, step, { kind: 'delayReply', delayMs: by }),
    holdsMs: by,
  }),
});
