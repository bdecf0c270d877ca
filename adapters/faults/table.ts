import type { FaultKind, FaultOf } from '../../schemas/fault.js';
import type { FaultBehavior } from './behavior.js';
import { blackholeFault } from './blackhole.js';
import { blockFault } from './block.js';
import { cancelConsumerFault } from './cancel-consumer.js';
import { closeChannelFault } from './close-channel.js';
import { corruptFault } from './corrupt.js';
import { delayFault } from './delay.js';
import { delayReplyFault } from './delay-reply.js';
import { disconnectBeforeFault, disconnectFault } from './disconnect.js';
import { dropFault } from './drop.js';
import { duplicateFault } from './duplicate.js';
import { failCallFault } from './fail-call.js';
import { isolateFault } from './isolate.js';
import { killBeforeFault, killFault } from './kill.js';
import { latencyFault } from './latency.js';
import { loseFrameFault } from './lose-frame.js';
import { misrouteFault } from './misroute.js';
import { nackPublishFault } from './nack-publish.js';
import { pauseFault } from './pause.js';
import { refuseFault } from './refuse.js';
import { reorderFault } from './reorder.js';
import { skewClockFault } from './skew-clock.js';
import { slowFault } from './slow.js';
import { stallFault } from './stall.js';
import { throttleFault } from './throttle.js';

/** The type makes the compiler ask for an entry for every kind of `Fault`. */
const behaviors: { [Kind in FaultKind]: (fault: FaultOf<Kind>) => FaultBehavior } = {
  blackhole: blackholeFault,
  block: blockFault,
  cancelConsumer: cancelConsumerFault,
  closeChannel: closeChannelFault,
  corrupt: corruptFault,
  delay: delayFault,
  delayReply: delayReplyFault,
  disconnect: disconnectFault,
  disconnectBefore: disconnectBeforeFault,
  drop: dropFault,
  duplicate: duplicateFault,
  failCall: failCallFault,
  isolate: isolateFault,
  kill: killFault,
  killBefore: killBeforeFault,
  latency: latencyFault,
  loseAck: loseFrameFault,
  loseConfirm: loseFrameFault,
  misroute: misrouteFault,
  nackPublish: nackPublishFault,
  pause: pauseFault,
  refuse: refuseFault,
  reorder: reorderFault,
  skewClock: skewClockFault,
  slow: slowFault,
  stall: stallFault,
  stallBefore: stallFault,
  throttle: throttleFault,
};

export function behaviorOf<Kind extends FaultKind>(fault: FaultOf<Kind> & { kind: Kind }): FaultBehavior {
  const kind: Kind = fault.kind;
  return behaviors[kind](fault);
}
