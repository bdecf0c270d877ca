import type { FaultOf } from '../../schemas/fault.js';
import type { FaultBehavior } from './behavior.js';

/** The message takes another route instead of its own. There is nothing to undo when the fault ends. */
export const misrouteFault = ({ exchange, routingKey }: FaultOf<'misroute'>): FaultBehavior => ({
  onStep({ message }) {
    if (!message) return undefined;
    const route = { exchange: exchange ?? message.exchange, routingKey: routingKey ?? message.routingKey };
    const isTheSame = route.exchange === message.exchange && route.routingKey === message.routingKey;
    return isTheSame ? undefined : { copies: 0, divertTo: route };
  },
});
