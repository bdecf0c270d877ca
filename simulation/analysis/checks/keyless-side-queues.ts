import { counted, plain, quoted } from '../../../base/text.js';
import { endsWithoutStore } from '../measures/effects.js';
import type { Check } from './check.js';
import * as remedies from './remedies.js';

/**
 * An end that cannot handle an event may ack it, and publish an error report in which `lifecycle.key` finds nothing.
 * The event then looks like a success. The sign is an end that sends such messages for only some of its deliveries, to
 * a queue that nobody reads.
 */
export const keylessSideQueues: Check = ({ context, measured }) => {
  const ends = context.rules.parked ? [] : endsWithoutStore(context);
  return (context.system.final?.unmatched ?? []).flatMap(({ keyless, ...route }) => {
    const { component, routingKey } = route;
    const isForSome = keyless > 0 && keyless < (measured.components[component]?.received ?? 0);
    const isUnread = (name: string): boolean => {
      const { depth = 0, consumers = 0 } = context.system.queues?.get(name) ?? {};
      return depth > 0 && consumers === 0 && context.consumersAfter(name, routingKey).length === 0;
    };
    const queue = ends.includes(component) && isForSome ? context.queuesOf(route).find(isUnread) : undefined;
    if (queue === undefined) return [];
    const reason = `${plain(component)} sent ${counted(keyless, 'message')} with no key to queue ${quoted(queue)}, which nobody reads. They may be failed events.`;
    return [{ reason, remedies: [remedies.effects] }];
  });
};
