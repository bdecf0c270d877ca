import { defineAction } from '../core/action.js';
import { callOptions, onCalls } from './on-calls.js';

export const failCall = defineAction({
  description: 'Answers a write or an HTTP call with an error, and keeps it from taking effect',
  options: {
    ...callOptions,
    error: { type: 'text', description: "One of the dependency's errors, or an HTTP status" },
  },
  plan({ error, ...fields }) {
    const action = onCalls(fields, 'request', { kind: 'failCall', value: error ?? '' });
    return {
      ...action,
      label: error === undefined ? action.label : `${action.label} with ${error}`,
      dependency: { ...action.dependency, error },
    };
  },
});
