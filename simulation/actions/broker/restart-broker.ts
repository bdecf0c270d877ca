import { nowMs, sleep } from '../../../base/clock.js';
import { seconds } from '../../../base/text.js';
import { defineAction } from '../core/action.js';

export const restartBroker = defineAction({
  description: 'Stops a private broker, and starts it again with its data',
  options: {
    how: { type: 'choice', choices: ['stop', 'kill'], default: 'stop', description: 'SIGTERM or SIGKILL' },
    down: {
      type: 'duration',
      default: '0',
      max: 60_000,
      description: 'How long it stays down before it begins to start again',
    },
  },
  plan: ({ how, down }) => ({
    demands: 'ownBroker',
    label: how === 'kill' ? 'by a kill' : '',
    timing: 'moment',
    async start(activation, { broker }) {
      const startMs = nowMs();
      await broker.restart(how, () => sleep(down, activation.ending).catch(() => {}));
      broker.noteDisruption({ queue: null, fromMs: null, toMs: nowMs() });
      activation.fired({ detail: `back in ${seconds(nowMs() - startMs)}`, atMs: startMs });
    },
  }),
});
