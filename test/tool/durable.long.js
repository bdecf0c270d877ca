import { expect } from 'chai';
import { ModelClient } from 'eventsim/model';
import { freshBroker, withChannel } from '../support/broker.js';
import { eventually } from '../support/cli.js';
import { expectSameState, joinedStory, sendBatches } from '../support/joins.js';
import { startTool } from '../support/tool.js';
import { metamodelOf } from '../support/metamodel.js';
import { scope, wiretap } from '../support/wire.js';

const notes = 'name: notes\nclasses: { Note: { attributes: { text: string } } }';
const env = { EVENTSIM_RETENTION: '1s' };

describe("the Tool's state", () => {
  const closers = [];
  afterEach(() => Promise.all(closers.splice(0).map((close) => close())));

  async function toolOn(url, options) {
    const tool = await startTool(url, { env, ...options });
    closers.push(() => tool.stop('SIGKILL'));
    return tool;
  }

  async function wireOn(url) {
    const wire = await wiretap(url);
    closers.push(wire.close);
    return wire;
  }

  const isActive = ({ output }) => output.stderr.includes('the active Tool');
  const putNote = (tool, id, text) =>
    tool.call('POST', '/systems/default/1/mutations', {
      metamodel: 'notes',
      put: [{ $class: 'Note', id, text }],
      version: 1,
    });

  it('comes through SIGKILLs, a checkpoint and a standby as that of an undisturbed Tool', async () => {
    const { batches, rules, expected } = joinedStory(1500);
    const [calmUrl, url] = [await freshBroker(), await freshBroker()];
    const calm = await toolOn(calmUrl);
    let tool = await toolOn(url);
    const wires = [await wireOn(calmUrl), await wireOn(url)];
    for (const each of [calm, tool]) await each.call('POST', '/metamodels', notes);
    const wait = (withinMs) =>
      Promise.all(wires.map((wire) => wire.send('mutations', 'rules', 'Rules', { ...rules, withinMs })));
    // Some are counted before the first kill, and the others stay open through all.
    const early = joinedStory(70, 100, 'early');
    await wait(600_000);
    for (const wire of wires) await sendBatches(wire.channel, early.batches);
    await wait(1000);
    await expectSameState(tool, calm, early.expected);
    await wait(600_000);
    await sendBatches(wires[0].channel, batches);

    let checkpoints = 0;
    await wires[1].channel.prefetch(100);
    const count = (message) => {
      checkpoints += Number(message.properties.headers.mark === 'end');
      wires[1].channel.ack(message);
    };
    await wires[1].channel.consume('eventsim.tool.state', count, {
      arguments: { 'x-stream-offset': 'first' },
    });
    const size = Math.ceil(batches.length / 5);
    for (let round = 0; round < 5; round++) {
      const standby = round % 2 ? await toolOn(url) : undefined;
      await sendBatches(wires[1].channel, batches.slice(round * size, (round + 1) * size));
      // Enough, in the second round, for a checkpoint with lifecycles open.
      for (let n = 0; n < (round === 1 ? 12 : 1); n++)
        for (const each of [calm, tool])
          expect(
            (await putNote(each, `${round}.${n}`, 'x'.repeat(round === 1 ? 800_000 : 5))).status,
          ).to.equal(200);
      if (round === 1) await eventually(() => checkpoints > 0);
      if (standby) expect(isActive(standby)).to.equal(false);
      await tool.stop('SIGKILL');
      tool = standby ?? (await toolOn(url));
      await eventually(() => isActive(tool));
    }
    await wait(1000);
    await expectSameState(tool, calm, { emitted: 1570, lost: expected.lost + early.expected.lost });
  });

  it('passes from a frozen Tool to the standby, and the frozen one stands by when it thaws', async () => {
    const url = await freshBroker();
    const first = await toolOn(url);
    await first.call('POST', '/metamodels', notes);
    await putNote(first, 'a', 'one');
    const second = await toolOn(url);
    first.child.kill('SIGSTOP');
    await eventually(() => isActive(second));
    await putNote(second, 'b', 'two');
    first.child.kill('SIGCONT');
    expect((await putNote(first, 'c', 'three')).status).to.equal(503);
    await second.stop();
    await eventually(
      async () =>
        (await first.call('GET', '/systems/default/1/elements?class=Note')).body.items?.length === 2,
    );
    expect((await first.call('GET', '/systems/default/1/elements/c')).status).to.equal(404);
  });

  it('outlasts the deletion of its queue', async () => {
    const url = await freshBroker();
    const [tool, wire] = [await toolOn(url), await wireOn(url)];
    await tool.call('POST', '/metamodels', notes);
    await putNote(tool, 'a', 'one');
    await wire.channel.deleteQueue('eventsim.tool');
    await eventually(() => tool.output.stderr.split('the active Tool').length === 3);
    expect((await tool.call('GET', '/systems/default/1/elements/a')).body.element.text).to.equal('one');
  });

  it('does not come to have a mutation that was refused for want of its metamodel', async () => {
    const url = await freshBroker();
    const first = await toolOn(url);
    const client = await ModelClient.connect(metamodelOf(notes).descriptor, { brokerUrl: url });
    const refusal = await client.put({ $class: 'Note', id: 'early', text: '' }).catch(String);
    await client.close();
    expect(refusal).to.include('Register it first');
    await first.call('POST', '/metamodels', notes);
    await putNote(first, 'a', 'one');
    await first.stop();
    const next = await toolOn(url, { dataDir: first.dataDir });
    const { items } = (await next.call('GET', '/systems/default/1/elements')).body;
    expect(items.map(({ element }) => element.id)).to.deep.equal(['a']);
  });

  it('keeps an element that named its metamodel with no version, after a newer one has come', async () => {
    const url = await freshBroker();
    const [first, wire] = [await toolOn(url), await wireOn(url)];
    await first.call('POST', '/metamodels', notes);
    const payload = metamodelOf(notes).classNamed('Note').encode({ $class: 'Note', id: 'a', text: 'one' });
    const edit = { op: 'add', class: 'Note', id: 'a', version: 1, payload };
    await wire.send('mutations', 'elements', 'Mutation', {
      ...scope,
      metamodel: 'notes',
      fingerprint: '',
      ...edit,
    });
    const noteIn = async (tool) => (await tool.call('GET', '/systems/default/1/elements/a')).body;
    await eventually(async () => (await noteIn(first)).element !== undefined);
    await first.call(
      'POST',
      '/metamodels',
      `version: 2\n${notes.replace('string', "string, tag: 'string?'")}`,
    );
    await first.stop();
    expect(await noteIn(await toolOn(url, { dataDir: first.dataDir }))).to.deep.equal({
      metamodel: 'notes@1',
      version: 1,
      element: { $class: 'Note', id: 'a', text: 'one', tag: null },
    });
  });

  it('shows in no metric until it is whole, since a counter that falls is counted anew', async () => {
    const url = await freshBroker();
    const [first, wire] = [await toolOn(url), await wireOn(url)];
    const receivedIn = async (tool) =>
      /^eventsim_observations_total{.*"fork",kind="received"} (\d+)$/m.exec(await tool.metrics())?.[1];
    await sendBatches(wire.channel, joinedStory(500, 4).batches);
    await eventually(async () => (await receivedIn(first)) === '500');
    await first.call('POST', '/metamodels', notes);
    await first.stop();
    const next = await toolOn(url);
    let received;
    await eventually(async () => (received = await receivedIn(next)) !== undefined);
    expect(received).to.equal('500');
  });

  for (const [what, headers, message] of [
    ['a damaged checkpoint', { format: 1, mark: 'piece', more: 0, crc: 1 }, 'an entry is damaged'],
    ['a newer format', { format: 2 }, 'it has format 2'],
  ]) {
    it(`is refused with ${what}`, async () => {
      const url = await freshBroker();
      await (await toolOn(url)).stop();
      await withChannel(url, (channel) => {
        channel.sendToQueue('eventsim.tool.state', Buffer.from('torn'), {
          headers: { epoch: 1e6, since: 0, ...headers },
        });
        return channel.waitForConfirms();
      });
      const { code, stderr } = await (await toolOn(url)).done;
      expect([code, stderr]).to.satisfy(() => code === 2 && stderr.includes(message));
    });
  }
});
