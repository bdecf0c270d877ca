import { expect } from 'chai';
import { ActiveFaults, claimsInMemory } from '#dist/adapters/faults/active.js';
import { decode, encode } from '#dist/schemas/codec.js';
import { faultFromWire, faultToWire } from '#dist/schemas/fault.js';
import { faultCommand } from '../support/wire.js';

const withoutOptions =
  'drop duplicate loseAck loseConfirm nackPublish kill closeChannel refuse block isolate';
const faults = [
  ...withoutOptions.split(' ').map((kind) => ({ kind })),
  { kind: 'delay', delayMs: 300, jitterMs: 20 },
  { kind: 'slow', delayMs: 40, jitterMs: 5 },
  { kind: 'reorder', behind: 3, delayMs: 1000 },
  { kind: 'corrupt', damage: 'truncate' },
  { kind: 'corrupt', damage: 'field', field: 'order.total', value: '-1' },
  { kind: 'misroute', exchange: 'audit', routingKey: 'eu.paid' },
  { kind: 'disconnect', clean: true },
  { kind: 'cancelConsumer', queue: 'orders' },
  { kind: 'blackhole', toBroker: false, fromBroker: true },
  { kind: 'throttle', bytesPerSecond: 2000, toBroker: true, fromBroker: false },
  { kind: 'pause', delayMs: 5000 },
  { kind: 'skewClock', offsetMs: -120_000 },
];

describe('a fault on the wire', () => {
  it('arrives as it was sent, with only its own options', () => {
    for (const fault of faults) {
      const bytes = encode('FaultCommand', faultCommand(faultToWire(fault)));
      expect(faultFromWire(decode('FaultCommand', bytes))).to.deep.equal(fault);
    }
  });

  it('has the released default for each option that its kind lacks', () => {
    for (const { kind, ...options } of faults)
      expect(faultToWire({ kind, ...options }).options).to.deep.equal(
        faultCommand({ kind, options }).options,
      );
  });

  it('is refused by an adapter that does not know its kind, or cannot carry it out', () => {
    const refusalOf = (kind) =>
      new ActiveFaults('probe', claimsInMemory()).start(faultCommand({ kind }), 1000);
    expect(['melt', 'constructor', 'block', 'drop'].map(refusalOf)).to.deep.equal([
      'this adapter has no fault named melt',
      'this adapter has no fault named constructor',
      'block needs the proxy',
      undefined,
    ]);
  });
});
