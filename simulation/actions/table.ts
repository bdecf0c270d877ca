import { deleteQueue } from './broker/delete-queue.js';
import { purgeQueue } from './broker/purge-queue.js';
import { restartBroker } from './broker/restart-broker.js';
import { unbind } from './broker/unbind.js';
import { delayReply } from './calls/delay-reply.js';
import { failCall } from './calls/fail-call.js';
import { loseReply } from './calls/lose-reply.js';
import { exec } from './commands/exec.js';
import { blackhole } from './connections/blackhole.js';
import { block } from './connections/block.js';
import { cancelConsumer } from './connections/cancel-consumer.js';
import { closeChannel } from './connections/close-channel.js';
import { disconnect } from './connections/disconnect.js';
import { latency } from './connections/latency.js';
import { loseAck } from './connections/lose-ack.js';
import { loseConfirm } from './connections/lose-confirm.js';
import { nackPublish } from './connections/nack-publish.js';
import { refuse } from './connections/refuse.js';
import { throttle } from './connections/throttle.js';
import type { ActionTable } from './core/action.js';
import { corrupt } from './messages/corrupt.js';
import { delay } from './messages/delay.js';
import { drop } from './messages/drop.js';
import { duplicate } from './messages/duplicate.js';
import { misroute } from './messages/misroute.js';
import { reorder } from './messages/reorder.js';
import { slow } from './messages/slow.js';
import { diskAlarm, killNode, memoryAlarm, pauseNode, stopNode } from './nodes/failures.js';
import { partition } from './nodes/partition.js';
import { rollingRestart } from './nodes/rolling-restart.js';
import { isolate } from './processes/isolate.js';
import { killSource } from './processes/kill-source.js';
import { kill } from './processes/kill.js';
import { pause } from './processes/pause.js';
import { scale } from './processes/scale.js';
import { skewClock } from './processes/skew-clock.js';
import { stop } from './processes/stop.js';
import { traffic } from './processes/traffic.js';

/** Every built-in fault, by the name that a scenario gives it. The manual's tables have the same groups and order. */
export const actionGroups = {
  messages: { drop, delay, duplicate, reorder, corrupt, misroute, slow },
  processes: { kill, killSource, stop, pause, scale, isolate, skewClock, traffic },
  connections: {
    disconnect,
    closeChannel,
    cancelConsumer,
    blackhole,
    throttle,
    latency,
    refuse,
    block,
    loseAck,
    loseConfirm,
    nackPublish,
  },
  calls: { loseReply, failCall, delayReply },
  broker: { restartBroker, purgeQueue, deleteQueue, unbind },
  nodes: { killNode, stopNode, pauseNode, partition, rollingRestart, memoryAlarm, diskAlarm },
  commands: { exec },
} satisfies Record<string, ActionTable>;

export const builtInActions: ActionTable = Object.fromEntries(
  Object.values(actionGroups).flatMap((group) => Object.entries(group)),
);
