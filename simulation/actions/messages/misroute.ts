import { OptionError } from '../../scenario/fault-plan.js';
import { defineAction } from '../core/action.js';
import { onMessages, selectionOptions } from './on-messages.js';

export const misroute = defineAction({
  description: 'Sends the message to the wrong place',
  options: {
    ...selectionOptions,
    intoQueue: { type: 'route', description: 'The queue that gets it' },
    intoExchange: { type: 'route', description: 'The exchange that gets it' },
    withRoutingKey: { type: 'route', description: 'The routing key that it gets' },
  },
  plan({ intoQueue, intoExchange, withRoutingKey, ...fields }) {
    const isRouted = intoExchange !== undefined || withRoutingKey !== undefined;
    if (isRouted && intoQueue !== undefined)
      throw new OptionError('Give intoQueue, or else intoExchange and withRoutingKey.');
    const route = isRouted
      ? { exchange: intoExchange ?? null, routingKey: withRoutingKey ?? null }
      : { exchange: '', routingKey: intoQueue ?? 'eventsim.misrouted' };
    const action = onMessages(fields, { kind: 'misroute', ...route });
    return {
      ...action,
      async start(activation, ports) {
        // A publish to a missing exchange makes the broker close the program's AMQP channel, which is a different fault.
        if (intoExchange && !(await ports.broker.inspector.hasExchange(intoExchange)))
          activation.failed(`there is no exchange ${intoExchange}`);
        else await action.start(activation, ports);
      },
    };
  },
});
