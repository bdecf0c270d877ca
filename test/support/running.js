import { freshBroker, withChannel } from './broker.js';
import { eventually, startNode } from './cli.js';
import { fixture, folderWith } from './files.js';
import { witnessIn } from './stage.js';

const source = `
  import amqp from ${JSON.stringify(import.meta.resolve('amqplib'))};
  const channel = await (await amqp.connect(process.env.AMQP_URL, { noDelay: true })).createConfirmChannel();
  await channel.assertQueue('in');
  const startMs = performance.now();
  let n = 0;
  // It catches up after a late timer, so that a busy machine gets as many events.
  setInterval(() => {
    while (n < (performance.now() - startMs) / 20)
      channel.sendToQueue('in', Buffer.from(JSON.stringify({ id: 'order-' + ++n, n, total: 10 })));
  }, 20);`;

/** till → billing → sink with probes, started by nobody's run, and with fifty events a second of its own. */
export async function startRunningShop(env = { EVENTSIM_FAULTS: 'on' }, habits = {}) {
  const [url, folder] = [await freshBroker(), folderWith()];
  const start = (name, args, own) =>
    startNode(['--import', import.meta.resolve('eventsim/register'), ...args], {
      cwd: folder,
      env: {
        AMQP_URL: url,
        EVENTSIM_SYSTEM: 'shop',
        EVENTSIM_COMPONENT: name,
        ACTOR: JSON.stringify({ ...own, ...habits[name] }),
        ...env,
      },
    });
  const programs = [
    start('billing', [fixture('actor.js')], { from: 'in', to: ['out'] }),
    start('sink', [fixture('actor.js')], { from: 'out', witness: true }),
    start('till', ['--input-type=module', '-e', source]),
  ];
  const witness = () => witnessIn(folder);
  const stop = () => Promise.all(programs.map(({ child, done }) => (child.kill('SIGKILL'), done)));
  await eventually(() => witness().seen.length > 20).catch(async (error) => {
    await stop();
    throw error;
  });
  await eventually(() =>
    withChannel(url, async (channel) => (await channel.checkQueue('in')).messageCount < 3),
  );
  return {
    url,
    folder,
    witness,
    stop,
    isWhole: () => programs.every(({ child }) => child.exitCode === null && child.signalCode === null),
  };
}
