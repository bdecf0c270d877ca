import type { Fault } from './fault.js';

/** The message goes down another route, and not to where it was meant. It ends by hitting no more. */
export const misroute: Fault = {
  onStep(_step, { exchange, routingKey }, _luck, passing) {
    if (!passing) return undefined;
    const { message } = passing;
    const detour = { exchange: exchange ?? message.exchange, routingKey: routingKey ?? message.routingKey };
    const isTheSame = detour.exchange === message.exchange && detour.routingKey === message.routingKey;
    return isTheSame ? undefined : { copies: 0, detour };
  },
};
