import { Writable } from 'node:stream';
import { expect } from 'chai';
import fc from 'fast-check';
import { ConfirmNumbers } from '#dist/adapters/core/confirm-numbers.js';
import { DeliveryTags } from '#dist/adapters/core/delivery-tags.js';
import { Outstanding } from '#dist/adapters/core/outstanding.js';
import { AckMerger } from '#dist/adapters/proxy/amqp/ack-merger.js';
import { acknowledgementFrame, readAcknowledgement } from '#dist/adapters/proxy/amqp/wire/method-frames.js';
import { Method } from '#dist/rabbitmq/model/methods.js';
import { FrameParser } from '#dist/adapters/proxy/amqp/wire/frames.js';
import { Outlet } from '#dist/adapters/proxy/relay/outlet.js';
import { frame } from '../../support/raw-client.js';
import { bytesOf, damagedStream, isRefused } from '../../support/wire-fuzz.js';

const seeded = { seed: 91, numRuns: 500 };
const overflow = () => expect.fail('nothing here is large enough to overflow');

describe('the frame parser', () => {
  it('gives the same frames wherever the stream is cut', () => {
    const frames = fc.array(
      fc
        .tuple(fc.constantFrom(1, 2, 3, 8), fc.nat(65_535), fc.uint8Array({ maxLength: 40 }))
        .map((parts) => frame(...parts)),
    );
    const property = fc.property(
      frames,
      fc.array(fc.integer({ min: 1, max: 30 }), { minLength: 1 }),
      (sent, cuts) => {
        const [stream, parser, got] = [Buffer.concat(sent), new FrameParser(40), []];
        for (let offset = 0, turn = 0; offset < stream.length; turn++) {
          parser.push(stream.subarray(offset, (offset += cuts[turn % cuts.length])));
          for (let next; (next = parser.next());) got.push(bytesOf(next));
        }
        expect([got, parser.bufferedBytes]).to.deep.equal([sent, 0]);
      },
    );
    fc.assert(property, seeded);
  });

  it('reads damaged traffic or refuses it, and fails in no other way', () => {
    const answers = fc.sample(damagedStream, { ...seeded, numRuns: 5000 }).map(isRefused);
    expect(new Set(answers)).to.deep.equal(new Set([true, false]));
  });
});

describe('the outlet', () => {
  it('writes the bytes that it was sent, in order, whether slices touch, overlap or are large', () => {
    const sources = [0, 1].map((seed) =>
      Buffer.from(Array.from({ length: 400_000 }, (_, at) => (at + seed) % 251)),
    );
    const slice = fc.record({
      source: fc.nat(1),
      step: fc.constantFrom(0, 0, 0, 7, -3),
      length: fc.oneof(fc.nat(50), fc.integer({ min: 16_000, max: 17_000 }), fc.constant(130_000)),
      flushes: fc.constantFrom(false, false, false, true),
    });
    const property = fc.property(fc.array(slice, { maxLength: 12 }), (slices) => {
      const [sent, written] = [[], []];
      const outlet = new Outlet(new Writable({ write: (chunk, _, done) => (written.push(chunk), done()) }));
      let to = 3;
      for (const { source, step, length, flushes } of slices) {
        const from = Math.abs(to + step) % 250_000;
        to = from + length;
        outlet.send(sources[source], from, to);
        sent.push(sources[source].subarray(from, to));
        if (flushes) outlet.flush();
      }
      outlet.flush();
      return Buffer.concat(written).equals(Buffer.concat(sent));
    });
    fc.assert(property, seeded);
  });
});

describe('outstanding tags', () => {
  it('agree with a plain list, also when the tags start again after all were taken', () => {
    const turn = fc.record({
      does: fc.constantFrom('add', 'add', 'add', 'add', 'one', 'one', 'one', 'some'),
      pick: fc.nat(9),
    });
    const rounds = fc.array(fc.array(turn, { maxLength: 400, size: 'max' }), { maxLength: 3 });
    const property = fc.property(rounds, (all) => {
      const outstanding = new Outstanding(overflow);
      for (const turns of all) {
        let [list, last] = [[], 0];
        for (const { does, pick } of turns) {
          if (does === 'add') {
            list.push((last += 1 + (pick % 2)));
            outstanding.add(last, `item ${last}`);
            continue;
          }
          const tag = does === 'one' ? Math.max(1, last - pick) : (list[0] ?? last) + 1 + (pick % 2);
          const taken = list.filter((own) => own === tag || (does === 'some' && own < tag));
          expect(outstanding.has(tag)).to.equal(list.includes(tag));
          expect(outstanding.take(tag, does === 'some')).to.deep.equal(taken.map((own) => `item ${own}`));
          list = list.filter((own) => !taken.includes(own));
        }
        expect(outstanding.take(0, true)).to.deep.equal(list.map((own) => `item ${own}`));
      }
    });
    fc.assert(property, { ...seeded, numRuns: 100 });
  });
});

/** A turn of a script: a message that is passed, dropped, doubled or delayed; a release; or an answer. */
const script = fc.array(
  fc.record({
    does: fc.constantFrom('pass', 'pass', 'drop', 'double', 'delay', 'release', 'answer', 'answer'),
    pick: fc.nat(),
    multiple: fc.boolean(),
  }),
  { maxLength: 60, size: 'max' },
);
const copiesOf = { pass: 1, drop: 0, double: 2, delay: 1 };

/** Takes from a list of outstanding tags as AMQP says, and fails on a tag that is not among them. */
function settle(outstanding, { tag, multiple }) {
  expect(outstanding.map((entry) => entry.tag)).to.include(tag);
  const taken = outstanding.filter((entry) => entry.tag === tag || (multiple && entry.tag < tag));
  outstanding.splice(0, Infinity, ...outstanding.filter((entry) => !taken.includes(entry)));
  return taken.map(({ message }) => message);
}

describe('remapping, against a broker and a client that only count', () => {
  it('settles upstream, once, exactly the deliveries that the client settled', () => {
    const property = fc.property(script, (turns) => {
      const tags = new DeliveryTags(overflow);
      const [atBroker, atClient, held] = [[], [], []];
      const [byClient, byBroker] = [new Set(), []];
      let [delivered, seen] = [0, 0];
      const offer = (upstream) => {
        expect(tags.offer(upstream, 'item')).to.equal(++seen);
        atClient.push({ tag: seen, message: upstream.tag });
      };
      for (const { does, pick, multiple } of turns) {
        if (does === 'release') held.splice(pick % 3, 1).forEach(offer);
        else if (does !== 'answer') {
          const upstream = { tag: ++delivered, isSettled: false };
          if (does !== 'pass') tags.diverge();
          if (does !== 'drop') atBroker.push({ tag: delivered, message: delivered });
          if (does === 'delay') held.push(upstream);
          else for (let copy = 0; copy < copiesOf[does]; copy++) offer(upstream);
        } else if (atClient.length > 0) {
          const answer = { tag: atClient[pick % atClient.length].tag, multiple };
          for (const message of settle(atClient, answer)) byClient.add(message);
          for (const sent of tags.settle(answer).answers ?? [answer])
            byBroker.push(...settle(atBroker, sent));
          expect(byBroker).to.have.members([...byClient]);
        }
      }
    });
    fc.assert(property, seeded);
  });

  it('merges acks only so that, at each write, the broker has settled just what the client has, and in the same way', () => {
    const answers = fc.array(
      fc.record({
        method: fc.constantFrom(Method.ack, Method.ack, Method.ack, Method.ack, Method.nack, Method.reject),
        pick: fc.constantFrom(0, 0, 0, 0, 0, 0, 1, 2),
        multiple: fc.constantFrom(false, false, false, true),
        isWritten: fc.constantFrom(false, false, true),
      }),
      { maxLength: 30, size: 'max' },
    );
    let saved = 0;
    const property = fc.property(answers, (turns) => {
      const [atClient, atBroker] = [0, 1].map(() =>
        Array.from({ length: 100 }, (_, index) => ({ tag: index + 1, message: index + 1 })),
      );
      const [byClient, byBroker, unwritten] = [[], [], []];
      const fates = (outstanding, answer) =>
        settle(outstanding, answer).map((message) => [message, answer.method]);
      const merger = new AckMerger({
        toBroker: (one) => (saved--, unwritten.push(one)),
        isLastToBroker: (one) => one === unwritten.at(-1),
      });
      for (const { method, pick, multiple, isWritten } of turns) {
        const answer = { method, tag: atClient[pick].tag, multiple: multiple && method !== Method.reject };
        byClient.push(...fates(atClient, answer));
        saved++;
        merger.forward(answer, acknowledgementFrame(1, { ...answer, requeue: false }));
        if (!isWritten) continue;
        for (const one of unwritten.splice(0))
          byBroker.push(...fates(atBroker, readAcknowledgement(one.method, one)));
        expect(byBroker).to.deep.equal(byClient);
      }
    });
    fc.assert(property, seeded);
    expect(saved).to.be.above(500);
  });

  it('confirms each publish once, and only when the broker has confirmed all its copies', () => {
    const property = fc.property(script, (turns) => {
      const numbers = new ConfirmNumbers(overflow);
      const [atBroker, atClient, held] = [[], [], []];
      let [published, received] = [0, 0];
      const forward = (awaiting) => {
        numbers.forward(awaiting);
        atBroker.push({ tag: ++received, message: awaiting.item });
      };
      for (const { does, pick, multiple } of turns) {
        if (does === 'release') held.splice(pick % 3, 1).forEach(forward);
        else if (does !== 'answer') {
          const awaiting = numbers.accept(++published, copiesOf[does]);
          if (does !== 'drop') atClient.push({ tag: published, message: published });
          if (does === 'delay') held.push(awaiting);
          else for (let copy = 0; copy < copiesOf[does]; copy++) forward(awaiting);
        } else if (atBroker.length > 0) {
          const confirm = { tag: atBroker[pick % atBroker.length].tag, multiple };
          settle(atBroker, confirm);
          const answered = numbers.confirm(confirm.tag, multiple, true);
          for (const sent of numbers.hasDiverged ? answered : [confirm])
            settle(atClient, { multiple: false, ...sent });
        }
        const awaited = new Set([...atBroker.map(({ message }) => message), ...held.map(({ item }) => item)]);
        expect(atClient.map(({ message }) => message)).to.have.members([...awaited]);
      }
    });
    fc.assert(property, seeded);
  });
});
