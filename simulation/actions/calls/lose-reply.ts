import { defineAction } from '../core/action.js';
import { callOptions, onCalls } from './on-calls.js';

export const loseReply = defineAction({
  description: 'Lets a commit or an HTTP write succeed, loses its answer, and resets the connection',
  options: callOptions,
  plan: (fields) => onCalls(fields, 'commit', { kind: 'disconnect', clean: false }),
});
