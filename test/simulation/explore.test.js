import { expect } from 'chai';
import { singlesOf } from '#dist/simulation/explore/candidates.js';
import { causeOfHarm } from '#dist/simulation/explore/cause.js';
import { pairsOf } from '#dist/simulation/explore/pairs.js';
import { sharedBy, sideBySide } from '#dist/simulation/explore/side-by-side.js';
import { parseScenario } from '#dist/simulation/actions/load-scenario.js';

const profile = (name, from, traits, keys = new Set(['1'])) => ({
  name,
  keys: new Map(traits.map((trait) => [trait, keys])),
  inputs: new Map([[from, keys]]),
  queues: new Set([`to-${name}`]),
  isProxied: true,
});
const circumstances = {
  skipped: new Map([
    ['drop', 'not asked for'],
    ['purge', 'not asked for'],
  ]),
  jobs: new Set(),
  unique: new Set(),
  unobserved: new Set(),
  unchecked: new Set(),
  delayMs: 100,
  restartAtMs: undefined,
};

describe('the plan of an exploration', () => {
  it('aims only at steps that were seen, and first where a trait looks risky', () => {
    const profiles = [
      profile('a', 'workload', ['receives', 'acks', 'publishes', 'confirms']),
      profile('b', 'a', ['receives', 'autoAcks']),
    ];
    const namesWith = (changes) =>
      singlesOf(profiles, { ...circumstances, ...changes }).map(({ name }) => name);
    const names = namesWith({});
    expect(names.filter((name) => name.endsWith(' b'))).to.deep.equal(
      [
        'kill after deliver',
        'duplicate',
        'cut after deliver',
        'cancel consumer',
        'junk message',
        'delay',
        'reorder',
        'second instance',
      ].map((fault) => `${fault} at b`),
    );
    expect(names[0]).to.equal('kill after deliver at b');
    expect(names).to.include('lose confirm at a').and.not.include('drop at a');
    expect(namesWith({ skipped: new Map() })).to.include.members(['drop at a', 'purge at b']);
    expect(namesWith({ unique: new Set(['b']) })).not.to.include('second instance at b');
  });

  it('pairs one of each kind of recovery, and only faults that can meet one event', () => {
    const recovery = (column, component, { key = '1', ...rest }) => ({
      candidate: {
        name: `${column} at ${component}`,
        column,
        component,
        faults: [{ entry: { [column]: {} }, keys: new Set([key]) }],
      },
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
    expect(pairs.map(({ name }) => name)).to.deep.equal([
      'loseAck at a and kill at b',
      'delay at a and loseAck at a',
      'delay at a and kill at b',
    ]);
    expect(equivalent).to.equal(4);
  });

  it('takes a loss under any interruption for one bug, and a consumer that stays away for one on each occasion', () => {
    const causesOf = (cause) =>
      new Set(
        ['death', 'channel', 'cancel'].map((occasion) =>
          causeOfHarm({ loss: { from: 'a', to: 'a', cause } }, occasion),
        ),
      );
    expect([causesOf('kill').size, causesOf('no consumer').size]).to.deep.equal([1, 3]);
  });
});

describe('trials side by side', () => {
  const sharedWith = ({ system, component, lifecycle, to = { queue: 'in' } }, brokerUrl = '') => {
    const scenario = {
      system: { name: 'shop', components: { sink: { command: 'true', ...component } }, ...system },
      workload: { template: { id: '${n}' }, count: 1, to },
      lifecycle: { key: 'body.id', endsAt: ['sink'], ...lifecycle },
    };
    return sharedBy(parseScenario(JSON.stringify(scenario), 'scenario.yaml'), brokerUrl);
  };

  it('are ruled out by a port, a store or a broker that they would share', () => {
    expect(sharedWith({ lifecycle: { effects: 'ls "$EVENTSIM_SCRATCH"' } })).to.equal(undefined);
    expect(sharedWith({}, 'amqp://localhost')).to.include('broker');
    expect(sharedWith({ lifecycle: { effects: 'cat witness.txt' } })).to.include('store');
    expect(sharedWith({ system: { setup: 'rm shop.db' } })).to.include('store');
    expect(sharedWith({ component: { ready: { http: 'http://127.0.0.1:8080' } } })).to.equal('a port');
    expect(sharedWith({ to: { http: 'http://127.0.0.1:8080' } })).to.equal('a port');
  });

  it('keep to their number, take the work that others add, and all end before an error is thrown', async () => {
    const [log, waiting] = [[], ['a', 'b']];
    let [running, most] = [0, 0];
    const task = (name) => async () => {
      most = Math.max(most, ++running);
      for (let turn = name === 'd' ? 5 : 1; turn > 0; turn--) await new Promise(setImmediate);
      log.push(name);
      running--;
      if (name === 'b') waiting.push('c', 'd', 'e');
      if (name === 'c') throw new Error('c failed');
    };
    const error = await sideBySide(2, () => (waiting.length > 0 ? task(waiting.shift()) : undefined)).catch(
      String,
    );
    expect([error, most, log]).to.deep.equal(['Error: c failed', 2, ['a', 'b', 'c', 'd']]);
  });
});
