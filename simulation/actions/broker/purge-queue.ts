import { nowMs } from '../../../base/clock.js';
import { counted } from '../../../base/text.js';
import { defineAction } from '../core/action.js';
import { onQueue, queueOption, routingSlackMs } from './on-queue.js';

export const purgeQueue = defineAction({
  description: 'Discards the messages that are waiting in a queue',
  options: { queue: queueOption },
  plan: ({ queue: name }) =>
    onQueue(name, 'moment', async (activation, { broker }) => {
      const { messageCount } = await broker.inspector.ask((channel) => channel.purgeQueue(name));
      if (messageCount === 0) return activation.missed('the queue was empty');
      broker.noteDisruption({
        queue: name,
        fromMs: null,
        toMs: nowMs() + routingSlackMs,
        took: { count: messageCount, atMs: nowMs() },
      });
      activation.fired({ detail: counted(messageCount, 'message'), metTraffic: true });
    }),
});
