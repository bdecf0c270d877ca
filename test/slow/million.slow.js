import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { eventsim, eventually, startNode } from '../support/cli.js';
import { folderWith, linesOf } from '../support/files.js';
import { endingAt, startTool } from '../support/tool.js';

const events = 1_000_000;
/** till → billing → sink. Of every 20,000 events, billing swallows one and misroutes one. The sink notes what it missed. */
const shop = `
  import { writeFileSync } from 'node:fs';
  import amqp from 'amqplib';
  import { attach } from 'eventsim/probe';
  const connection = await amqp.connect(process.env.AMQP_URL, { noDelay: true });
  const [till, billing, sink] = await Promise.all(
    ['till', 'billing', 'sink'].map(async (component) => attach({ component }).wrap(await connection.createChannel())));
  for (const queue of ['in', 'out']) await till.assertQueue(queue);
  const missed = new Set();
  let sent = 0;
  setInterval(() => {
    while (sent < ${events} && missed.size < 600) {
      missed.add('order-' + ++sent);
      till.sendToQueue('in', Buffer.from(JSON.stringify({ id: 'order-' + sent, n: sent })));
    }
  }, 5);
  await billing.consume('in', (message) => {
    const { n } = JSON.parse(message.content);
    if (n % 20000 !== 777) billing.sendToQueue(n % 20000 === 12345 ? 'nowhere' : 'out', message.content);
    billing.ack(message);
  });
  await sink.consume('out', (message) => {
    missed.delete(JSON.parse(message.content).id);
    sink.ack(message);
  });
  setInterval(() => console.log(sent), 500);
  process.on('SIGUSR2', () => writeFileSync(process.env.WITNESS, [...missed].map((key) => key + '\\n').join('')));`;
const residentMb = ({ child }) => Number(execFileSync('ps', ['-o', 'rss=', '-p', child.pid])) / 1024;
const timeout = 30 * 60_000;

describe('a million events', () => {
  it('leave the Tool with exactly the 100 lost keys, though it is killed twice', async () => {
    const [url, witness] = [await freshBroker(), join(folderWith(), 'missed.txt')];
    const start = () => startTool(url, { args: endingAt('sink', { within: '5s' }), timeout });
    let tool = await start();
    const app = startNode(['--input-type=module', '-e', shop], {
      env: { AMQP_URL: url, EVENTSIM_LIFECYCLE_KEY: 'body.id', WITNESS: witness },
      timeout,
    });
    const sent = () => Number(app.output.stdout.trim().split('\n').at(-1));
    const counts = async () =>
      (await tool.call('GET', '/systems/default/1/elements/@property%2Fcounts')).body.element?.value;
    try {
      const memory = [];
      for (let tenth = 1; tenth <= 10; tenth++) {
        await eventually(() => sent() >= (tenth * events) / 10, timeout);
        memory.push(Math.round(residentMb(tool)));
        if (tenth !== 2 && tenth !== 4) continue;
        await tool.stop('SIGKILL');
        await sleep(2000);
        tool = await start();
      }
      await eventually(async () => (await counts())?.open === 0 && (await counts()).unknown === 0, 120_000);
      app.child.kill('SIGUSR2');
      await eventually(() => linesOf(witness).length > 0);
      console.log(`      The Tool had ${memory.join(', ')} MB after each tenth`);

      const listed = await eventsim(['lifecycles', '--tool', tool.address]);
      expect(listed.code, listed.stderr).to.equal(0);
      expect(listed.stdout.trim().split('\n')).to.have.members(linesOf(witness)).and.length(100);
      const { succeeded, losses } = await counts();
      expect(succeeded).to.equal(events - 100);
      expect(losses).to.have.deep.members([
        { from: 'billing', to: 'billing', cause: 'acked with nothing sent', count: 50 },
        { from: 'billing', to: 'nowhere', cause: 'unroutable', count: 50 },
      ]);
    } finally {
      await Promise.all([app, tool].map(({ child, done }) => (child.kill('SIGKILL'), done)));
    }
  }).timeout(timeout);
});
