import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { closeReason, missedHeartbeats } from '#dist/adapters/core/close-reasons.js';
import { readBatches } from '#dist/simulation/recording/recording.js';
import { careless, findingOf, runSix, symptomsOf } from '../support/careless.js';
import { root } from '../support/files.js';
import { billing } from '../support/stage.js';

const closed = 'closed by the broker';

describe("the broker's reason for a close", () => {
  // The texts are those of RabbitMQ's source.
  const kept = (text) => closeReason('connection', 1, text).replace(/^.*?: 1 /, '');

  it('is kept whole where it has only names and numbers', () => {
    for (const text of [
      "NOT_FOUND - no exchange 'a.b' in vhost '/'",
      'PRECONDITION_FAILED - unknown delivery tag 10',
      'PRECONDITION_FAILED - delivery acknowledgement on channel 1 timed out. Timeout value used: 900 ms',
      'INTERNAL_ERROR - Feature `transient_nonexcl_queues` is deprecated',
    ])
      expect(kept(text)).to.equal(text);
  });

  it('is cut before any value that it repeats', () => {
    expect(
      [
        "PRECONDITION_FAILED - invalid expiration 'secret': no_integer",
        'PRECONDITION_FAILED - invalid message: {unacceptable_type_in_header,secret}',
        "PRECONDITION_FAILED - user_id property set to 'secret' but authenticated user was 'guest'",
        'FRAME_ERROR - type 3, first 16 octets = <<"secret">>',
        'SYNTAX_ERROR - response <<0,115,101>> invalid',
      ].map(kept),
    ).to.deep.equal([
      'PRECONDITION_FAILED - invalid expiration …',
      'PRECONDITION_FAILED - invalid message …',
      'PRECONDITION_FAILED - user_id property set to …',
      'FRAME_ERROR - type 3, first 16 octets …',
      'SYNTAX_ERROR - response …',
    ]);
  });

  it('is taken for missed heartbeats only after two silent intervals', () => {
    const reasons = [missedHeartbeats(1000, 1500), missedHeartbeats(0, 9000), missedHeartbeats(1000, 2100)];
    expect(reasons.map(Boolean)).to.deep.equal([false, false, true]);
  });
});

describe('a run in which the broker closes an AMQP channel', () => {
  it('quotes the 406 of a second ack, for the events that were left in the queue', async () => {
    const { report, witness } = await runSix({ sink: careless('acks_twice') });
    const words = '406 PRECONDITION_FAILED - unknown delivery tag 3';
    expect(report.lifecycles.lost).to.equal(6 - witness.length);
    for (const { detail } of report.losses) expect(detail).to.include(words);
    expect(report.findings[0]).to.deep.include({ symptom: closed, count: 1, causes: ['state mismatch'] });
    expect(report.findings[0].evidence).to.include(words);
  });

  it('finds nothing in its twin, whose passive declare is answered with a 404', async () => {
    const { report } = await runSix({ sink: careless('acks_twice sound') });
    expect([report.verdict, symptomsOf(report)]).to.deep.equal(['pass', []]);
  });

  it('puts a publish to a missing exchange down to the 404, behind the proxy', async () => {
    const { report, witness, keys } = await runSix({ billing: careless('misaddresses') });
    expect([keys('failed'), witness.length]).to.deep.equal([['order-3'], 5]);
    expect(report.losses[0].cause).to.equal(closed);
    expect(report.losses[0].detail).to.include("404 NOT_FOUND - no exchange 'nowhere' in vhost");
    expect(symptomsOf(report).filter((name) => name !== 'out of order')).to.deep.equal([closed]);
  });

  it('does so with the probe too', async () => {
    const habits = { to: [['nowhere', 'out']], early: true, reconnects: true };
    const { report } = await runSix({ billing: billing(habits) });
    expect(report.lifecycles.lost).to.equal(6);
    expect(report.losses.map(({ cause }) => cause)).to.deep.equal([closed]);
    expect(report.losses[0].detail).to.include("404 NOT_FOUND - no exchange 'nowhere' in vhost");
    expect(findingOf(report, closed).remedy).to.include('Declare the exchange');
  });

  it('records no value of the message that the broker repeats', async () => {
    const { report, folder } = await runSix({ billing: careless('leaks') });
    expect(report.losses[0].detail).to.include('406 PRECONDITION_FAILED - invalid expiration …');
    const out = join(folder, 'out');
    const texts = readdirSync(out, { withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ name }) => readFileSync(join(out, name), 'latin1'));
    await readBatches(out, ({ batch }) => texts.push(...batch.strings));
    expect(texts.filter((text) => text.includes('visa-4111'))).to.deep.equal([]);
  });

  it('takes a commit that fails again and again for no poison message', async () => {
    const { report } = await runSix({ billing: careless('commits') });
    expect(findingOf(report, closed)).to.include({ count: 4 });
    expect(findingOf(report, closed).evidence).to.include('partial tx completion');
    expect(symptomsOf(report)).not.to.include('poison message');
  });
});

describe('a run in which a client misses its heartbeats', () => {
  const lifecycle = { within: '5s' };
  const words = 'missed heartbeats, with a timeout of 1 s';

  it('says so behind the proxy, and not of a twin that keeps its connection served', async () => {
    const [dozing, sound] = await Promise.all(
      ['dozes', 'dozes sound'].map((habit) => runSix({ sink: careless(habit) }, { lifecycle })),
    );
    expect(findingOf(dozing.report, closed).evidence).to.include(words);
    expect(dozing.report.losses[0].detail).to.include(words);
    expect([sound.report.verdict, findingOf(sound.report, closed)]).to.deep.equal(['pass', undefined]);
  });

  it('says so with the probe', async () => {
    const script = `
      require('amqplib').connect(process.env.AMQP_URL + '?heartbeat=1').then(async (connection) => {
        const channel = await connection.on('error', () => {}).createChannel();
        await channel.assertQueue('in');
        await channel.prefetch(1);
        await channel.consume('in', () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 4000));
        setInterval(() => {}, 1000);
      });`;
    const sink = { command: 'node app.cjs', adapter: 'node', env: { NODE_PATH: join(root, 'node_modules') } };
    const { report } = await runSix({ sink }, { lifecycle, options: { files: { 'app.cjs': script } } });
    expect(findingOf(report, closed).evidence).to.include(words);
  });
});
