import { fileURLToPath } from 'node:url';
import { stringify } from 'lossless-json';
import { nowMs, sleep } from '../../base/clock.js';
import { counted, quoted, seconds } from '../../base/text.js';
import type { QueueBinding } from './rebind-main.js';
import { type Action, defineAction, OptionError, type ActivationContext } from './action.js';

const queue = { type: 'route', required: true, description: 'Its name' } as const;
const rebind = fileURLToPath(new URL('rebind-main.js', import.meta.url));
/** A publish is observed a moment before the broker routes it, by a clock that we know only so well. */
const slackMs = 1000;

function onQueue(
  name: string,
  timing: Action['timing'],
  act: (stage: ActivationContext) => Promise<void>,
): Action {
  if (name === '' || name.startsWith('eventsim.'))
    throw new OptionError(`${quoted(name)} is no queue of the application.`);
  return {
    demands: 'consent',
    label: name,
    timing,
    async start(stage) {
      const state = await stage.testbed.inspector.queue(name);
      if (state === 'exclusive') stage.failed(`the queue ${name} is exclusive to its consumer`);
      else if (state.exists) await act(stage);
      else stage.missed(`there was no queue ${name}`);
    },
  };
}

export const restartBroker = defineAction({
  description:
    'Takes down a broker that the run started, and starts it again with its data. The workload waits meanwhile, and then catches up',
  options: {
    how: { type: 'choice', choices: ['stop', 'kill'], default: 'stop', description: 'SIGTERM or SIGKILL' },
    down: {
      type: 'duration',
      default: '0',
      max: 60_000,
      description: 'How long it stays down, beside the seconds that it takes to start',
    },
  },
  plan: ({ how, down }) => ({
    demands: 'ownBroker',
    label: how === 'kill' ? 'by a kill' : '',
    timing: 'moment',
    async start(stage) {
      const startMs = nowMs();
      await stage.testbed.restartBroker(how, () => sleep(down, stage.ending).catch(() => {}));
      stage.disrupted({ queue: null, fromMs: null, toMs: nowMs() });
      stage.fired({ detail: `back in ${seconds(nowMs() - startMs)}`, atMs: startMs });
    },
  }),
});

export const purgeQueue = defineAction({
  description: 'Throws away the messages that wait in a queue. It has fired only if there was one',
  options: { queue },
  plan: ({ queue: name }) =>
    onQueue(name, 'moment', async (stage) => {
      const { messageCount } = await stage.testbed.inspector.ask((channel) => channel.purgeQueue(name));
      if (messageCount === 0) return stage.missed('the queue was empty');
      stage.disrupted({
        queue: name,
        fromMs: null,
        toMs: nowMs() + slackMs,
        took: { count: messageCount, atMs: nowMs() },
      });
      stage.fired({ detail: counted(messageCount, 'message'), metTraffic: true });
    }),
});

export const deleteQueue = defineAction({
  description: 'Deletes a queue with its messages and bindings. Only the application can declare it again',
  options: { queue },
  plan: ({ queue: name }) =>
    onQueue(name, 'moment', async (stage) => {
      const { messageCount } = await stage.testbed.inspector.ask((channel) => channel.deleteQueue(name));
      stage.disrupted({ queue: name, fromMs: null, toMs: null });
      stage.fired({ detail: `with ${counted(messageCount, 'message')}`, metTraffic: messageCount > 0 });
    }),
});

export const unbind = defineAction({
  description: "Removes a queue's bindings, of those that were seen declared. Healing binds it again",
  options: {
    queue,
    exchange: { type: 'route', description: 'Only those to this exchange' },
    routingKey: { type: 'route', description: 'Only the one with this key' },
    arguments: {
      type: 'value',
      description: "The binding's arguments, if it has any. A headers exchange needs them",
    },
  },
  plan: ({ queue: name, exchange, routingKey, arguments: extra }) =>
    onQueue(name, 'state', async (stage) => {
      const { monitor, inspector, shell } = stage.testbed;
      const known = monitor.ledger.topology
        .bindingsOf(name)
        .filter(
          (own) =>
            (exchange ?? own.exchange) === own.exchange && (routingKey ?? own.routingKey) === own.routingKey,
        );
      const texts = new Set(
        known.map((own) =>
          stringify({ queue: name, exchange: own.exchange, routingKey: own.routingKey, arguments: extra }),
        ),
      );
      const list = `[${[...texts].join()}]`;
      const bindings = JSON.parse(list) as QueueBinding[];
      // The broker says ok to the removal of a binding that isn't there, and healing would then make one.
      if (bindings.length === 0)
        return stage.missed('no such binding was seen. If no component declares it, give system.definitions');
      if (
        extra === undefined &&
        bindings.some((binding) => monitor.ledger.topology.typeOf(binding.exchange) === 'headers')
      )
        return stage.failed('a binding to a headers exchange is known only by its arguments');

      const undo = shell.ownUndo({
        ...shell.stepSpec('', 'rebind'),
        command: process.execPath,
        args: [rebind, list],
      });
      const disruption = stage.disrupted({ queue: name, fromMs: nowMs() - slackMs, toMs: null });
      stage.onHeal(async () => {
        const problem = await undo();
        if (problem) stage.failed(`binding it again ${problem}`);
        else disruption.toMs = nowMs() + slackMs;
      });
      for (const binding of bindings)
        await inspector.ask((channel) =>
          channel.unbindQueue(name, binding.exchange, binding.routingKey, binding.arguments),
        );
      stage.fired({ detail: counted(bindings.length, 'binding') });
    }),
});
