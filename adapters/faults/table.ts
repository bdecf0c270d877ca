import { blackhole } from './blackhole.js';
import { block } from './block.js';
import { cancelConsumer } from './cancel-consumer.js';
import { closeChannel } from './close-channel.js';
import { corrupt } from './corrupt.js';
import { delay } from './delay.js';
import { disconnect } from './disconnect.js';
import { drop } from './drop.js';
import { duplicate } from './duplicate.js';
import type { Fault } from './fault.js';
import { isolate } from './isolate.js';
import { kill } from './kill.js';
import { loseFrame } from './lose-frame.js';
import { misroute } from './misroute.js';
import { nackPublish } from './nack-publish.js';
import { pause } from './pause.js';
import { refuse } from './refuse.js';
import { reorder } from './reorder.js';
import { skewClock } from './skew-clock.js';
import { slow } from './slow.js';
import { throttle } from './throttle.js';

export const faults = new Map<string, Fault>(
  Object.entries({
    blackhole,
    block,
    cancelConsumer,
    closeChannel,
    corrupt,
    delay,
    disconnect,
    drop,
    duplicate,
    isolate,
    kill,
    loseAck: loseFrame,
    loseConfirm: loseFrame,
    misroute,
    nackPublish,
    pause,
    refuse,
    reorder,
    skewClock,
    slow,
    throttle,
  }),
);
