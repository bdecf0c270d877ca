import { quoted } from '../../base/text.js';
import type { Route } from '../../rabbitmq/model/topology.js';
import type { Stop } from './stop.js';

/** What became of one copy of a message. `inSender` says that it never left the process that published it. */
export type StopFinding = Pick<Stop, 'state' | 'cause' | 'detail'> & { inSender?: true };

export const broken = (cause: string, detail?: string): StopFinding => ({
  state: 'broken',
  cause,
  ...(detail !== undefined && { detail }),
});

export const open = (cause: string, detail?: string): StopFinding => ({
  ...broken(cause, detail),
  state: 'open',
});

export const routeInWords = ({ exchange, routingKey }: Route): string =>
  exchange === ''
    ? `the queue ${quoted(routingKey)}`
    : `the exchange ${quoted(exchange)} with the routing key ${quoted(routingKey)}`;
