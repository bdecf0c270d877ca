// Takes messages, has them worked on, and settles them: after the work, unless its bug is to do otherwise.
import { setTimeout as sleep } from 'node:timers/promises';
import { publisher, stayConnected } from './broker.js';
import { table } from './witness.js';
import { isUnlucky, workers } from './work.js';

const flushEveryMs = 200;

/** If the AMQP channel has closed, the broker delivers the message again, so there is nothing more to do. */
function quietly(settle) {
  try {
    settle();
  } catch (error) {
    if (error.name !== 'IllegalOperationError') throw error;
  }
}

function deliveryOf(self, channel, queue, message) {
  let isSettled = self.bug === 'autoAcks';
  function once(settle) {
    if (!isSettled) quietly(settle);
    isSettled = true;
  }
  return {
    queue,
    body: JSON.parse(message.content),
    ack: () => once(() => channel.ack(message)),
    nack: (requeue) => once(() => channel.nack(message, false, requeue)),
    ackAllUpToHere: () => quietly(() => channel.ack(message, true)),
  };
}

export function consume(plan, self) {
  const link = stayConnected(self, async (channel, giveUp) => {
    await channel.prefetch(self.prefetch);
    for (const queue of self.inputs) {
      const take = (message) => (message ? handle(deliveryOf(self, channel, queue, message)) : giveUp());
      await channel.consume(queue, take, { noAck: self.bug === 'autoAcks' });
    }
  });
  const { send, sendTo } = publisher(
    plan,
    self,
    self.publishesApart && self.output ? stayConnected(self) : link,
  );
  const work = workers[self.role](self, send);

  const buffer = [];
  const buffers = self.acksInBatches || self.bug === 'buffersWrites';
  function flush() {
    const batch = buffer.splice(0);
    for (const { body } of batch) work(body);
    if (self.acksInBatches) batch.at(-1)?.ackAllUpToHere();
  }
  // The timer also keeps a program alive that no longer consumes.
  setInterval(flush, flushEveryMs);

  /** Some messages fail the first time, as when a database is briefly away. */
  const failsNow = ({ id, n, part = 1 }) =>
    self.retry && n % 6 === 2 && part === 1 && table('tried').insert(`${self.name}.${id}`);

  async function retry(delivery) {
    if (self.retry.by !== 'republish') return delivery.nack(self.retry.by === 'requeue');
    await sendTo('', `${delivery.queue}.delay`, delivery.body);
    delivery.ack();
  }

  async function handle(delivery) {
    const { body } = delivery;
    if (['acksFirst', 'buffersWrites'].includes(self.bug)) delivery.ack();
    if (buffers) return buffer.push(delivery);
    if (self.workMs > 0) await sleep(self.workMs);
    if (failsNow(body)) return retry(delivery);
    if (isUnlucky(body)) {
      if (['rejects', 'parks'].includes(self.bug)) return delivery.nack(false);
      if (self.bug === 'swallows' || (self.bug === 'swallowsPart' && body.part === body.parts))
        return delivery.ack();
    }
    await work(body, delivery);
    delivery.ack();
  }
}
