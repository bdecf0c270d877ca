import { Method } from '../../../rabbitmq/model/methods.js';
import type { Acknowledgement } from '../../core/delivery-tags.js';
import type { ChannelContext } from './channel-context.js';
import type { Frame } from './wire/frames.js';
import { extendAck } from './wire/method-frames.js';

/**
 * Forwards the acknowledgements of one AMQP channel. A busy consumer writes many acks in a row, and the broker does far
 * less work for one ack with `multiple`. That saving makes up for a part of what our header costs the broker.
 *
 * No ack waits for another. One is merged only into the ack directly before it, while that has not yet been written. And
 * the client must itself have settled every earlier tag, so that `multiple` covers nothing that it still works on.
 *
 * For example, the acks 1, 2 and 3 in one read become "3 and all before it". The acks 2 and 3 stay as they are.
 */
export class AckMerger {
  readonly #context: Pick<ChannelContext, 'toBroker' | 'isLastToBroker'>;
  /** The client has settled every tag up to this one. */
  #settledUpTo = 0;
  #lastAck: Frame | undefined;

  constructor(context: Pick<ChannelContext, 'toBroker' | 'isLastToBroker'>) {
    this.#context = context;
  }

  /** Takes an acknowledgement of an unsettled delivery, outside a transaction, and with the broker's own tag. */
  forward({ method, tag, multiple }: Acknowledgement, frame: Frame): void {
    const leavesNoGap = multiple ? tag > this.#settledUpTo : tag === this.#settledUpTo + 1;
    if (leavesNoGap) this.#settledUpTo = tag;
    const last = this.#lastAck;
    const mayMerge = leavesNoGap && method === Method.ack;
    if (mayMerge && last && this.#context.isLastToBroker(last)) return extendAck(last, tag);
    this.#lastAck = mayMerge ? frame : undefined;
    this.#context.toBroker(frame);
  }
}
