import { expect } from 'chai';
import { singlesOf } from '#dist/simulation/explore/candidates.js';
import { pairsOf } from '#dist/simulation/explore/pairs.js';

const profile = (name, from, traits, keys = new Set(['1'])) => ({
  name,
  keys: new Map(traits.map((trait) => [trait, keys])),
  inputs: new Map([[from, keys]]),
  isProxied: true,
});
const circumstances = {
  also: [],
  jobs: new Set(),
  unchecked: new Set(),
  delayMs: 100,
  restartAtMs: undefined,
};
const nameOf = ({ column, component }) => `${column} at ${component}`;

describe('the plan of an exploration', () => {
  it('aims only at steps that were seen, and first where a trait looks risky', () => {
    const profiles = [
      profile('a', 'workload', ['receives', 'acks', 'publishes', 'confirms']),
      profile('b', 'a', ['receives', 'autoAcks']),
    ];
    const names = singlesOf(profiles, circumstances).map(nameOf);
    expect(names.filter((name) => name.endsWith('b'))).to.deep.equal([
      'kill after deliver at b',
      'duplicate at b',
      'cut after deliver at b',
      'delay at b',
    ]);
    expect(names[0]).to.equal('kill after deliver at b');
    expect(names).to.include('lose confirm at a').and.not.include('drop at a');
    expect(singlesOf(profiles, { ...circumstances, also: ['drop'] }).map(nameOf)).to.include('drop at a');
  });

  it('pairs one of each kind of recovery, and only faults that can meet one event', () => {
    const recovery = (column, component, { key = '1', ...rest }) => ({
      candidate: { column, component, faults: [{ entry: { [column]: {} }, keys: new Set([key]) }] },
      restarted: [],
      redelivered: [],
      doubled: [],
      ...rest,
    });
    const { pairs, equivalent } = pairsOf([
      recovery('delay', 'a', {}),
      recovery('loseAck', 'a', { redelivered: ['a'], doubled: ['b'] }),
      recovery('loseConfirm', 'a', { redelivered: ['a'], doubled: ['b'] }),
      recovery('kill', 'b', { restarted: ['b'] }),
      recovery('kill', 'elsewhere', { key: '2' }),
    ]);
    expect(pairs.map(({ first, second }) => [first, second].map(nameOf))).to.deep.equal([
      ['loseAck at a', 'kill at b'],
      ['delay at a', 'loseAck at a'],
      ['delay at a', 'kill at b'],
    ]);
    expect(equivalent).to.equal(4);
  });
});
