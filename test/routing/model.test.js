// ROUTING_SEED=7 picks other topologies and policies.
import { createHash } from 'node:crypto';
import { expect } from 'chai';
import { Ledger } from '#dist/ledger/fold/ledger.js';
import { JudgingContext } from '#dist/ledger/context/judging-context.js';
import { settingsIn, underPolicy } from '#dist/rabbitmq/model/queue-settings.js';
import { addTo } from '#dist/base/sets.js';
import { policyFor } from '#dist/simulation/testbed/topology/policies.js';
import { freshBroker, manage, withChannel } from '../support/broker.js';
import { eventually, startNode } from '../support/cli.js';
import { fixture } from '../support/files.js';
import { startProxy } from '../support/proxy.js';
import { rulesWith } from '../support/story.js';
import { wiretap } from '../support/wire.js';

const seed = process.env.ROUTING_SEED ?? '1';
const seedsFor = (adapter) => [1, 2, 3, 4].map((n) => `${adapter}${seed}.${n}`);
const messages = 4 * 3 * 40;

/** By body, the queues in which the broker has put each message. */
const contentsOf = (url, queues) =>
  withChannel(url, async (channel) => {
    const found = new Map();
    for (const queue of queues)
      for (let message; (message = await channel.get(queue, { noAck: true }));)
        addTo(found, String(message.content), queue);
    return found;
  });

async function compare(program, wire, url) {
  const { code, stdout, stderr } = await program.done;
  expect(code, stderr).to.equal(0);
  const firstRounds = new Map(JSON.parse(stdout));
  await eventually(() => wire.rows().filter(({ kind }) => kind === 'confirmed').length === messages);
  const truth = await contentsOf(url, firstRounds.keys());

  const ledger = new Ledger();
  // Backwards, since the order in which observations arrive must make no difference.
  for (const batch of wire.all('ObservationBatch').toReversed()) ledger.add(batch, batch.sentAtMs);
  const context = new JudgingContext(ledger, rulesWith(), { answers: new Map(), knowsBindings: true });
  const seen = { exact: 0, detours: 0, missed: 0 };
  for (const key of ledger.keys()) {
    const [publish] = ledger.stepsOf(key);
    const routing = context.routingOf(publish);
    // A queue that was deleted later has taken the evidence with it.
    const kept = (queues) => queues.filter((queue) => firstRounds.get(queue) <= Number(/\d+/.exec(key)[0]));
    const actual = [...(truth.get(key) ?? [])];
    const what = `${key}: ${JSON.stringify([publish.exchange, publish.routingKey, publish.envelope, routing])}`;
    if (routing.picksOne) {
      expect(actual, what).to.include.members(kept(routing.sure));
      expect([...routing.sure, ...routing.maybe], what).to.include.members(actual);
    } else expect(actual, what).to.have.members(kept(routing.sure));
    seen.exact += Number(!routing.picksOne && actual.length > 0);
    seen.detours += Number(routing.detour !== undefined);
    seen.missed += Number(routing.missed.length > 0);
  }
  expect(ledger.size).to.equal(messages);
  for (const [name, count] of Object.entries(seen)) expect(count, name).to.be.above(0);
  expect(JSON.stringify(wire.rows().filter(({ kind }) => kind === 'sent'))).not.to.match(/"red|"blue|colour/);
}

describe(`our model of routing, held against a real broker with seed ${seed}`, () => {
  const program = fixture('random-topology.js');

  it('names the queues of each message that the probe saw', async () => {
    const url = await freshBroker();
    const wire = await wiretap(url);
    const env = { AMQP_URL: url, EVENTSIM_COMPONENT: 'app', EVENTSIM_LIFECYCLE_KEY: 'body' };
    const args = ['--import', 'eventsim/register', program, ...seedsFor('probe')];
    await compare(startNode(args, { env }), wire, url).finally(() => wire.close());
  });

  it('names the queues of each message that the proxy saw', async () => {
    const proxy = await startProxy();
    const started = startNode([program, ...seedsFor('proxy')], { env: { AMQP_URL: proxy.url } });
    await compare(started, proxy.wire, proxy.direct).finally(() => proxy.stop());
  });

  it('gives each queue the policy that the broker gives it', async () => {
    const url = await freshBroker();
    const vhost = new URL(url).pathname.slice(1);
    const pick = (list, salt) =>
      list[createHash('sha256').update(`${seed} ${salt}`).digest()[0] % list.length];
    const { rabbitmq_version: version } = JSON.parse(await manage('GET', 'overview'));
    // A policy can name a type of queue from RabbitMQ 3.12 on.
    const byType = /^3\.(\d|1[01])\./.test(version) ? [] : ['classic_queues', 'quorum_queues', 'streams'];
    const policies = ['all', 'queues', 'exchanges', ...byType, ...byType].map((scope, priority) => ({
      name: `p${priority}`,
      pattern: pick(['.*', '^orders', 'retry$', '^(?!orders).*', '(?i)^ORDERS\\.', 'ai'], priority),
      'apply-to': scope,
      priority,
      definition: { 'max-length-bytes': 1_000_000 + priority },
    }));
    for (const policy of policies) await manage('PUT', `policies/${vhost}/${policy.name}`, policy);

    for (const type of ['classic', 'quorum', 'stream']) {
      for (const name of [`orders.${type}`, `mail.${type}`, `${type}.retry`]) {
        await withChannel(url, (channel) =>
          channel.assertQueue(name, { arguments: { 'x-queue-type': type } }),
        );
        const { effective_policy_definition: actual } = JSON.parse(
          await manage('GET', `queues/${vhost}/${name}`),
        );
        const ours = underPolicy({}, settingsIn(policyFor(policies, name, type), ''));
        expect(ours.maxBytes, name).to.equal(actual['max-length-bytes']);
      }
    }
  });
});
