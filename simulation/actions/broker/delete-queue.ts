import { counted } from '../../../base/text.js';
import { defineAction } from '../core/action.js';
import { onQueue, queueOption } from './on-queue.js';

export const deleteQueue = defineAction({
  description: 'Deletes a queue, with its messages and bindings',
  options: { queue: queueOption },
  plan: ({ queue: name }) =>
    onQueue(name, 'moment', async (activation, { broker }) => {
      const { messageCount } = await broker.inspector.ask((channel) => channel.deleteQueue(name));
      broker.noteDisruption({ queue: name, fromMs: null, toMs: null });
      activation.fired({ detail: `with ${counted(messageCount, 'message')}`, metTraffic: messageCount > 0 });
    }),
});
