import { expect } from 'chai';
import { ActiveFaults, claimsInMemory } from '#dist/adapters/faults/active.js';
import { doseOf } from '#dist/simulation/actions/core/dose.js';
import { faultCommand } from '../support/wire.js';

const keys = Array.from({ length: 500 }, (_, index) => `order-${index}`);
const command = (fields) =>
  faultCommand({
    kind: 'drop',
    components: ['sink'],
    step: 'deliver',
    from: ['billing'],
    salt: 'a',
    ...fields,
  });
const delivery = (key, { step = 'deliver', ...fields } = {}) => ({
  step,
  identity: { instance: 'sink-1', incarnation: 'i' },
  row: { component: 'sink', peer: 'billing', queue: 'out', routingKey: 'eu.paid', keys: [key], ...fields },
});

function replicasWith(fields) {
  const claim = claimsInMemory();
  const replicas = [new ActiveFaults('probe', claim), new ActiveFaults('probe', claim)];
  for (const replica of replicas) replica.start(command(fields), 1000);
  return replicas;
}

function hitsAmong(arrivals, fields) {
  const replicas = replicasWith(fields);
  return arrivals.filter((key, index) => replicas[index % 2].hit(delivery(key), 0));
}

describe('active faults', () => {
  const counted = (salt, arrivals = keys) =>
    hitsAmong(arrivals, { salt, ...doseOf({ count: 25 }, salt, keys) });

  it('hit the same keys for one seed in any order, and others for another', () => {
    expect(counted('a')).to.have.length(25).and.have.members(counted('a', keys.toReversed()));
    expect(counted('b')).to.have.length(25).and.not.have.members(counted('a'));
  });

  it('hit a key once, whichever replica gets its retry', () => {
    expect(hitsAmong(['x', 'x', 'y', 'x'])).to.deep.equal(['x', 'y']);
  });

  it('share a count among replicas when the keys are not known', () => {
    expect(hitsAmong(keys, doseOf({ count: 3 }, 'a', undefined))).to.deep.equal(keys.slice(0, 3));
  });

  it('hit nothing at a count or percent of 0', () => {
    for (const dose of [{ count: 0 }, { percent: 0 }])
      expect(hitsAmong(keys, doseOf(dose, 'a', keys))).to.deep.equal([]);
  });

  it('leave other hops and steps alone', () => {
    const [faults] = replicasWith();
    for (const other of [{ peer: 'audit' }, { component: 'audit' }, { step: 'publish' }])
      expect(faults.hit(delivery('x', other), 0)).to.equal(undefined);
  });

  it('are refused past their bound, though one in force can still be renewed', () => {
    const [faults] = replicasWith();
    for (let n = 2; n <= 10_000; n++) faults.start(command({ id: `drop#${n}` }), 1000);
    expect([faults.start(command({ id: 'drop#0' }), 1000), faults.start(command(), 2000)]).to.deep.equal([
      'this adapter already has 10000 faults in force',
      undefined,
    ]);
  });

  it('end with their lease, unless it is renewed', () => {
    const [lapsed, renewed] = replicasWith();
    renewed.start(command(), 1900);
    expect(lapsed.hit(delivery('x'), 1000)).to.equal(undefined);
    expect(renewed.hit(delivery('x'), 1000)).to.include({ id: 'drop#1', copies: 0 });
  });
});
