interface Unacked<Message> {
  message: Message;
  isStored: boolean;
}

/**
 * Acks the messages that were stored together with one multiple ack. That covers all earlier deliveries on the AMQP
 * channel, so a message waits until those before it are stored too. The prefetch limits how many wait.
 */
export class Acks<Message> {
  readonly #ackUpTo: (message: Message) => void;
  readonly #unacked: Unacked<Message>[] = [];
  #isScheduled = false;

  constructor(ackUpTo: (message: Message) => void) {
    this.#ackUpTo = ackUpTo;
  }

  /** Call this in the order of delivery. If `stored` resolves to false, no later message is acked either. */
  add(message: Message, stored: Promise<boolean>): void {
    const unacked = { message, isStored: false };
    this.#unacked.push(unacked);
    void stored.then((isStored) => {
      unacked.isStored = isStored;
      if (!this.#isScheduled) process.nextTick(() => this.#ack());
      this.#isScheduled = true;
    });
  }

  #ack(): void {
    this.#isScheduled = false;
    const waiting = this.#unacked.findIndex(({ isStored }) => !isStored);
    const last = this.#unacked.splice(0, waiting < 0 ? Infinity : waiting).at(-1);
    if (last) this.#ackUpTo(last.message);
  }
}
