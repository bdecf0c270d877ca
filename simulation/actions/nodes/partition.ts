import { defineAction } from '../core/action.js';
import { failNode } from './failures.js';
import { nodeOptions } from './target.js';

export const partition = defineAction({
  description: 'Cuts a node off from the other nodes. Its clients can still reach it',
  options: {
    ...nodeOptions,
    how: {
      type: 'choice',
      choices: ['silent', 'reset'],
      default: 'silent',
      description:
        'Whether the traffic between the nodes is dropped without a word, or their connections are closed',
    },
  },
  plan: ({ how, ...target }) => ({
    ...failNode(target, { kind: 'partition', how }),
    leastNodes: Math.max(2, target.node ?? 0),
  }),
});
