import { fileURLToPath } from 'node:url';

/** No application declares this queue, so the component that drains it does. `discover` sends the replies to requests there. */
export const replyQueue = 'replies-to-workload';

/** The command and the variables of a component that `drains` this queue. */
export const drainOf = (queue: string): { command: string; env: Record<string, string> } => ({
  command: 'exec "$EVENTSIM_NODE" "$EVENTSIM_DRAIN" "$EVENTSIM_QUEUE"',
  env: {
    EVENTSIM_NODE: process.execPath,
    EVENTSIM_DRAIN: fileURLToPath(new URL('drain-main.js', import.meta.url)),
    EVENTSIM_QUEUE: queue,
  },
});
