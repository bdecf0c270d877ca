import { freshBroker, withChannel } from '../support/broker.js';
import { eventsim, orders, scenarioFolder } from '../support/cli.js';
import { relay } from './runs.js';
import { spread } from './turns.js';

/** By the clock of a plain consumer on a second queue. */
async function emitterRate(perSecond) {
  const url = await freshBroker();
  const cwd = scenarioFolder({
    components: { sink: relay({ from: 'in' }) },
    workload: orders(10 * perSecond, { rate: `${perSecond}/s`, to: { exchange: 'amq.fanout' } }),
    lifecycle: { endsAt: ['sink'] },
  });
  return withChannel(url, async (channel) => {
    const times = [];
    for (const queue of ['in', 'witness']) {
      await channel.assertQueue(queue);
      await channel.bindQueue(queue, 'amq.fanout', '');
    }
    await channel.consume('witness', () => times.push(performance.now()), { noAck: true });
    await eventsim(['run', 'scenario.yaml', '--out', 'out', '--broker', url], { cwd });
    return ((times.length - 1) * 1000) / (times.at(-1) - times[0]) / perSecond;
  });
}

export default async function emitter() {
  const rates = [await emitterRate(100), await emitterRate(500), await emitterRate(2000)];
  return { emitterRateVsStated: spread(rates) };
}
