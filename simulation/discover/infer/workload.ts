// Makes the samples of a workload from the messages with which events began.
import { unpacked } from '../../../base/messages/body-wrapping.js';
import { groupBy } from '../../../base/sets.js';
import { originHeader } from '../../../schemas/origin.js';
import { mapScalars } from '../../workload/samples/fields.js';
import { type Sample, sampleBodyOf } from '../../workload/samples/samples.js';
import type { SeenMessage } from '../watch/traffic.js';
import type { SeenEvent } from './events.js';
import { isPlainWord } from './inference.js';
import { haveSameValues, type Key, varyingFieldsOf } from './key.js';

export interface Samples {
  to: Record<string, string>;
  samples: Sample[];
  fresh: string[];
}

const maxSamples = 200;

/** Takes one event of each way through the application in turn, so that a short workload tries them all. */
export function variedEntries(events: readonly SeenEvent[]): SeenMessage[] {
  const wayOf = ({ deliveries }: SeenEvent): string =>
    deliveries
      .map(({ component, queue }) => `${component} ${queue}`)
      .sort()
      .join();
  return [...groupBy(events, wayOf).values()]
    .flatMap((same) => same.map(({ entry }, turn) => ({ entry, turn })))
    .sort((a, b) => a.turn - b.turn)
    .map(({ entry }) => entry);
}

/** The fields that must be new in each event: the key, its copies, and the other ids that differ between events. */
export function freshFieldsOf(entries: readonly SeenMessage[], key: Key | undefined): string[] {
  const isText = ([value = '']: Iterable<string>): boolean => /\D/.test(value);
  return varyingFieldsOf(entries)
    .filter(
      (field) =>
        field.path === key?.path ||
        field.role.endsWith('Id') ||
        (key && haveSameValues(field, key) && isText(field.entries.keys())),
    )
    .map(({ path }) => path)
    .filter((path) => !/^(routingKey|exchange)$|trace(parent|state)$/i.test(path));
}

function sampleOf(
  { content, properties: { headers = {}, ...stated }, request }: SeenMessage,
  isPersistent: boolean,
): Sample {
  // A trace that every event shared would tie them together, and the other headers belong to one publish.
  const own = Object.entries(headers).filter(
    ([name]) => ![originHeader, 'traceparent', 'tracestate'].includes(name),
  );
  const asText = (value: unknown): unknown => (Buffer.isBuffer(value) ? value.toString() : value);
  const { userId: _user, clusterId: _cluster, deliveryMode, ...rest } = stated;
  const properties = { ...rest, ...(!request && !isPersistent && deliveryMode !== 2 && { deliveryMode: 1 }) };
  const isPacked = rest.contentEncoding === 'gzip' || rest.contentEncoding === 'deflate';
  return {
    ...(own.length > 0 && { headers: mapScalars(Object.fromEntries(own), '', asText) as Sample['headers'] }),
    ...(Object.values(properties).some((value) => value !== undefined) && { properties }),
    ...sampleBodyOf(isPacked ? unpacked(content) : content),
  };
}

/** The scenario names the usual destination, and a sample has its own only where that differs. */
export function samplesOf(all: readonly SeenMessage[], fresh: string[], isPersistent: boolean): Samples {
  const entries = all.slice(0, maxSamples);
  const routeOf = ({ exchange, routingKey, request }: SeenMessage): string =>
    JSON.stringify([exchange, routingKey, request?.url.href]);
  const [usual = []] = [...groupBy(entries, routeOf).values()].sort((a, b) => b.length - a.length);
  const { exchange = '', routingKey = '', request } = usual[0] ?? {};
  // A route that only one event has may hold that event's data, which must stay out of the scenario. So may a query or a path.
  const isShared =
    usual.length > 1 && !request?.url.search && (request?.url.pathname.split('/').every(isPlainWord) ?? true);
  const to: Samples['to'] = request
    ? { http: isShared ? request.url.href : request.url.origin }
    : exchange === ''
      ? { queue: routingKey }
      : { exchange, ...(isShared && routingKey !== '' && { routingKey }) };
  const samples = entries.map((entry): Sample => {
    const { method, url } = entry.request ?? {};
    const route = url
      ? {
          ...(method !== 'POST' && { method: method as Sample['method'] }),
          ...(url.href !== to.http && { path: url.pathname + url.search }),
        }
      : {
          ...(entry.exchange !== exchange && { exchange: entry.exchange }),
          ...(entry.routingKey !== (to.queue ?? to.routingKey ?? '') && { routingKey: entry.routingKey }),
        };
    return { ...route, ...sampleOf(entry, isPersistent) };
  });
  return { to, samples, fresh };
}
