import type { ActionKind } from './action.js';
import { exec } from './exec.js';
import { deleteQueue, purgeQueue, restartBroker, unbind } from './on-broker.js';
import { onConnectionsTable } from './on-connections.js';
import { corrupt, delay, drop, duplicate, misroute, reorder, slow } from './on-messages.js';
import { isolate, kill, killSource, pause, scale, skewClock, stop } from './on-processes.js';
import { traffic } from './traffic.js';

export type ActionTable = Readonly<Record<string, ActionKind>>;

/** As the manual groups them. */
export const actionGroups = {
  messages: { drop, delay, duplicate, reorder, corrupt, misroute, slow },
  processes: { kill, killSource, stop, pause, scale, isolate, skewClock, traffic },
  connections: onConnectionsTable,
  broker: { restartBroker, purgeQueue, deleteQueue, unbind },
  commands: { exec },
} satisfies Record<string, ActionTable>;

export const builtInActions: ActionTable = Object.fromEntries(
  Object.values(actionGroups).flatMap((group) => Object.entries(group)),
);
