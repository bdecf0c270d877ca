import { blackhole } from './blackhole.js';
import { block } from './block.js';
import { cancelConsumer } from './cancel-consumer.js';
import { closeChannel } from './close-channel.js';
import { delay } from './delay.js';
import { disconnect } from './disconnect.js';
import { drop } from './drop.js';
import { duplicate } from './duplicate.js';
import type { Fault } from './fault.js';
import { kill } from './kill.js';
import { loseFrame } from './lose-frame.js';
import { nackPublish } from './nack-publish.js';
import { refuse } from './refuse.js';
import { throttle } from './throttle.js';

export const faults = new Map<string, Fault>(
  Object.entries({
    blackhole,
    block,
    cancelConsumer,
    closeChannel,
    delay,
    disconnect,
    drop,
    duplicate,
    kill,
    loseAck: loseFrame,
    loseConfirm: loseFrame,
    nackPublish,
    refuse,
    throttle,
  }),
);
