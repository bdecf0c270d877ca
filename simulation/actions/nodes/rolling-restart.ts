import { sleep } from '../../../base/clock.js';
import { defineAction } from '../core/action.js';
import { nodeOptions, onNode } from './target.js';

export const rollingRestart = defineAction({
  description: 'Restarts each node in turn, as an upgrade does, beginning with the one that it is aimed at',
  options: {
    ...nodeOptions,
    drain: {
      type: 'boolean',
      default: true,
      description:
        'Put each node into maintenance first, so that it hands over its queues and closes its connections',
    },
    down: { type: 'duration', default: '0', max: 60_000, description: 'How long each node stays down' },
  },
  plan: ({ drain, down, ...target }) =>
    onNode(target, 'moment', async (first, activation, nodes) => {
      for (const node of [...nodes.all.slice(first - 1), ...nodes.all.slice(0, first - 1)]) {
        if (activation.ending.aborted)
          return activation.failed(`it was ended before the turn of node ${node}`);
        const { failure, heal } = await nodes.strike(node, { kind: drain ? 'drain' : 'stop' });
        activation.fired({ detail: `node ${node}`, atMs: failure.fromMs });
        await sleep(down, activation.ending).catch(() => {});
        await heal();
      }
    }),
});
