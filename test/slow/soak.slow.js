import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { startNode } from '../support/cli.js';
import { fixture, folderWith } from '../support/files.js';
import { endingAt, startTool } from '../support/tool.js';

const minutes = 20;
const source = `
  import amqp from 'amqplib';
  const channel = await (await amqp.connect(process.env.AMQP_URL)).createChannel();
  await channel.assertQueue('in');
  setInterval(() => { for (let n = 0; n < 4; n++) channel.sendToQueue('in', Buffer.from('{}')); }, 20);`;
const residentMb = ({ child }) => Number(execFileSync('ps', ['-o', 'rss=', '-p', child.pid])) / 1024;

describe('a soak', () => {
  it(`leaves the memory of the Tool and of a probe flat over ${minutes} minutes, while instances come and go`, async () => {
    const [url, cwd] = [await freshBroker(), folderWith()];
    const timeout = (minutes + 2) * 60_000;
    const tool = await startTool(url, {
      args: endingAt('sink', { within: '10s' }),
      env: { EVENTSIM_RETENTION: '10s', EVENTSIM_MAX_OPEN_LIFECYCLES: '20000' },
      timeout,
    });
    const start = (name, args, habits) =>
      startNode(['--import', import.meta.resolve('eventsim/register'), ...args], {
        env: { AMQP_URL: url, EVENTSIM_COMPONENT: name, ACTOR: JSON.stringify(habits) },
        cwd: habits && cwd,
        timeout,
      });
    const startSink = () => start('sink', [fixture('relay.js')], { from: 'out' });
    const steady = [
      start('till', ['--input-type=module', '-e', source]),
      start('relay', [fixture('relay.js')], { from: 'in', to: 'out' }),
    ];
    const sinks = [startSink(), startSink()];
    const samples = [];
    try {
      for (let second = 0; second < minutes * 60; second += 5) {
        await sleep(5000);
        sinks.shift().child.kill('SIGKILL');
        sinks.push(startSink());
        samples.push([tool, steady[1]].map(residentMb));
      }
      const { lifecycles, instances } = (await tool.call('GET', '/snapshot')).body.systems[0];
      expect(lifecycles.succeeded).to.be.above(minutes * 60 * 100);
      expect(lifecycles.lost).to.equal(0);
      expect(instances.length).to.be.below(8);
      for (const [index, name] of ['Tool', 'probe'].entries()) {
        const quarters = [0, 1, 2, 3].map((quarter) => {
          const own = samples.slice((quarter * samples.length) / 4, ((quarter + 1) * samples.length) / 4);
          return Math.round(own.reduce((sum, sample) => sum + sample[index], 0) / own.length);
        });
        console.log(
          `      ${name}: ${quarters.join(', ')} MB by quarter, over ${lifecycles.emitted} lifecycles`,
        );
        expect(quarters[3], name).to.be.below(1.1 * quarters[1]);
      }
    } finally {
      await Promise.all([...steady, ...sinks, tool].map(({ child, done }) => (child.kill('SIGKILL'), done)));
    }
  }).timeout((minutes + 3) * 60_000);
});
