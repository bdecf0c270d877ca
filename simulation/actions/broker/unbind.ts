import { fileURLToPath } from 'node:url';
import { stringify } from 'lossless-json';
import { nowMs } from '../../../base/clock.js';
import { counted } from '../../../base/text.js';
import { defineAction } from '../core/action.js';
import { onQueue, queueOption, routingSlackMs } from './on-queue.js';
import type { QueueBinding } from './rebind-main.js';

const rebind = fileURLToPath(new URL('rebind-main.js', import.meta.url));

export const unbind = defineAction({
  description: 'Removes the bindings of a queue until the fault is healed',
  options: {
    queue: queueOption,
    exchange: { type: 'route', description: 'Only the bindings to this exchange' },
    routingKey: { type: 'route', description: 'Only the binding with this key' },
    arguments: {
      type: 'value',
      description: 'The arguments of the binding, if it has any',
    },
  },
  plan: ({ queue: name, exchange, routingKey, arguments: extra }) =>
    onQueue(name, 'state', async (activation, { broker, commands, observed }) => {
      const known = observed.topology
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
      // The broker confirms the removal of a binding that doesn't exist. Healing would then create a binding that was never there.
      if (bindings.length === 0)
        return activation.missed(
          'no such binding was seen. If no component declares it, give system.definitions',
        );
      if (
        extra === undefined &&
        bindings.some((binding) => observed.topology.typeOf(binding.exchange) === 'headers')
      )
        return activation.failed('a binding to a headers exchange is known only by its arguments');

      const undo = commands.ownUndo({
        ...commands.stepSpec('', 'rebind'),
        command: process.execPath,
        args: [rebind, list],
      });
      const disruption = broker.noteDisruption({ queue: name, fromMs: nowMs() - routingSlackMs, toMs: null });
      activation.onHeal(async () => {
        const problem = await undo();
        if (problem) activation.failed(`binding it again ${problem}`);
        else disruption.toMs = nowMs() + routingSlackMs;
      });
      for (const binding of bindings)
        await broker.inspector.ask((channel) =>
          channel.unbindQueue(name, binding.exchange, binding.routingKey, binding.arguments),
        );
      activation.fired({ detail: counted(bindings.length, 'binding') });
    }),
});
