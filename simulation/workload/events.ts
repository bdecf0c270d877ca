import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import type { Options } from 'amqplib';
import { isLosslessNumber, parseNumberAndBigInt } from 'lossless-json';
import { InputError } from '../../base/errors.js';
import { compile, pathsIn, firstLineOfError } from '../../base/expressions/expression.js';
import { KeyTable } from '../../base/key-table.js';
import {
  groupFrom,
  keysFrom,
  MessageVariables,
  messageVariableTypes,
} from '../../base/messages/message-variables.js';
import { NumberList } from '../../base/number-list.js';
import { nearest, quoted } from '../../base/text.js';
import type { Scenario } from '../scenario/scenario.js';
import type { WorkloadSpec } from '../scenario/workload-section.js';
import { maxTotalLength, streamBodies } from './files/bodies.js';
import type { Body } from './files/json-array.js';
import { contentOf, readSamples, repeatSamples, type Sample } from './samples/samples.js';
import { compileTemplate, placeholdersIn, placeholderTextOf } from '../scenario/template.js';

export interface WorkloadEvent {
  keys: string[];
  /** Its value of `lifecycle.order`. Events of one group must stay in order. */
  group: string;
  /** For each entry of `endsAt` whose `parts` is an expression, what that gives for this event. */
  parts?: (number | undefined)[];
  exchange: string;
  routingKey: string;
  /** Set if the event is sent by HTTP. `routingKey` then holds the host, by which reports name the entry point. */
  url?: string;
  /** By default, POST. */
  method?: string | undefined;
  content: Buffer;
  /** If set, the body gets Confluent's wire header with this schema id. */
  schemaId?: number | undefined;
  properties: Omit<Options.Publish, 'headers'> & { headers: Record<string, unknown> };
}

/** AMQP has 64-bit integers, but amqplib must be told so for one that a double can't hold. */
function fieldValue(value: unknown): unknown {
  if (isLosslessNumber(value)) return fieldValue(parseNumberAndBigInt(value.value));
  if (typeof value === 'bigint')
    return Number.isSafeInteger(Number(value)) ? Number(value) : { '!': 'long', value };
  if (Array.isArray(value)) return value.map(fieldValue);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, fieldValue(item)]));
}

const numericProperties = new Map([
  ['priority', 255],
  ['timestamp', Number.MAX_SAFE_INTEGER],
  ['deliveryMode', 2],
]);

function shortString(name: string, value: unknown): string {
  const text = placeholderTextOf(value);
  if (Buffer.byteLength(text) > 255) throw new Error(`${name} is longer than AMQP's 255 bytes`);
  return text;
}

function propertiesFrom(filled: Record<string, unknown>, isJson: boolean): WorkloadEvent['properties'] {
  const { headers = {}, persistent, ...rest } = filled;
  const typed = Object.entries(rest).map(([name, value]): [string, string | number] => {
    const most = numericProperties.get(name);
    if (most === undefined) return [name, shortString(name, value)];
    if (!/^\d+$/.test(placeholderTextOf(value)) || Number(value) > most)
      throw new Error(`${name} must be from 0 to ${most}`);
    return [name, Number(value)];
  });
  return {
    ...(isJson ? { contentType: 'application/json' } : {}),
    deliveryMode: persistent === false ? 1 : 2,
    ...Object.fromEntries(typed),
    headers: fieldValue(headers) as Record<string, unknown>,
  };
}

function partCountOf(value: unknown): number {
  if (typeof value !== 'bigint' || value < 1n) throw new Error('parts must give a whole number, at least 1');
  return Number(value);
}

const bodyFieldsIn = (source: string): string[] =>
  pathsIn(source, messageVariableTypes).flatMap(([root, field]) => (root === 'body' ? (field ?? []) : []));

function hintOnFields(source: string, body: unknown): string {
  const fields = bodyFieldsIn(source);
  if (typeof body !== 'object' || body === null)
    return fields.length > 0 ? ' The body has no fields: `body` alone reads the whole of it.' : '';
  const missing = fields.find((field) => !(field in body));
  return missing === undefined || Array.isArray(body) ? '' : nearest(missing, Object.keys(body));
}

/** An event before the scenario's route and properties are added. `line` is its place in a file, or its number. */
interface Draft {
  content: Buffer;
  line: number;
  sample?: Sample;
}

function* fromBodies(bodies: Iterable<Body>): Generator<Draft> {
  for (const { text, line } of bodies) yield { content: Buffer.from(text), line };
}

function* fromSamples(path: string, { fresh = [], count }: WorkloadSpec, skipped: number): Generator<Draft> {
  const samples = readSamples(path);
  const repeats = { fresh, salt: randomUUID(), skipped, count: count ?? samples.length };
  let [bytes, line] = [0, 0];
  for (const sample of repeatSamples(samples, repeats)) {
    const content = contentOf(sample);
    if ((bytes += content.length) > maxTotalLength)
      throw new InputError('The bodies of workload.samples would take more than 1 GiB. Give a lower count.');
    yield { content, line: ++line, sample };
  }
}

/**
 * Makes a workload's events one by one, and throws an InputError at the first that can't be made. A template's `n` starts
 * after `skipped`. Each event's keys are added to `usedKeys`, which must be empty at first.
 */
export function* eventsOf(
  workload: WorkloadSpec,
  { folder, lifecycle }: Pick<Scenario, 'folder' | 'lifecycle'>,
  skipped = 0,
  usedKeys = new KeyTable(),
): Generator<WorkloadEvent> {
  const { file, samples, to } = workload;
  const keySource = workload.key ?? lifecycle.keys.queues[to.queue ?? ''] ?? lifecycle.key;
  const key = keySource === undefined ? undefined : compile(keySource, messageVariableTypes);
  const group = lifecycle.order && compile(lifecycle.order.by, messageVariableTypes);
  const partCounts = lifecycle.endsAt.map(([{ parts } = {}]) =>
    typeof parts === 'string' ? compile(parts, messageVariableTypes) : undefined,
  );
  const route = compileTemplate({
    exchange: to.exchange ?? '',
    routingKey: to.queue ?? to.routingKey ?? '',
    url: to.http ?? '',
  });
  const properties = compileTemplate(workload.properties);
  const isJson = samples === undefined && typeof workload.template !== 'string';
  const place = (line: number): string =>
    file === undefined
      ? `workload.${samples === undefined ? 'template' : 'samples'}, event ${line}`
      : `${file}:${line}`;
  const fields = [keySource ?? [], lifecycle.order?.by ?? [], placeholdersIn([to, workload.properties])]
    .flat()
    .flatMap(bodyFieldsIn);
  const keyFields = keySource === undefined ? [] : bodyFieldsIn(keySource);
  const drafts =
    samples === undefined
      ? fromBodies(streamBodies(workload, folder, skipped, { read: fields, keys: keyFields }))
      : fromSamples(resolve(folder, samples), workload, skipped);
  const lineOfKey = new NumberList();
  let n = skipped;

  for (const { content, line, sample = {} } of drafts) {
    n++;
    const attempt = <Result>(what: string, action: () => Result, hint = (): string => ''): Result => {
      try {
        return action();
      } catch (error) {
        throw new InputError(`${place(line)}: ${what}: ${firstLineOfError(error)}.${hint()}`);
      }
    };
    const bare = new MessageVariables({ content, exchange: '', routingKey: '', properties: {} });
    const variables = Object.assign(bare, { n: BigInt(n) });
    const event = attempt('Cannot fill in the route and properties', () => {
      const filled = route(variables) as Record<string, unknown>;
      const stated = properties(variables) as { headers?: object };
      const headers = { ...sample.headers, ...stated.headers };
      const url = to.http && placeholderTextOf(filled.url);
      return {
        content,
        exchange: shortString('exchange', sample.exchange ?? filled.exchange),
        routingKey:
          url === undefined
            ? shortString('routingKey', sample.routingKey ?? filled.routingKey)
            : new URL(url).host,
        url: url && sample.path ? new URL(sample.path, url).href : url,
        method: sample.method,
        properties: propertiesFrom({ ...sample.properties, ...stated, headers }, isJson),
      };
    });
    const keys = key
      ? attempt(
          `Cannot find its key, ${keySource}`,
          () => keysFrom(key(new MessageVariables(event))),
          () =>
            hintOnFields(keySource ?? '', bare.body) +
            (workload.key ? '' : ' If rows differ from messages, give workload.key.'),
        )
      : [String(n)];
    if (keys.length === 0) throw new InputError(`${place(line)}: Its list of keys is empty.`);
    for (const each of keys) {
      const earlier = lineOfKey.get(usedKeys.add(each));
      if (earlier !== undefined) {
        const hint = samples ? ' List its field under workload.fresh.' : file ? '' : ' Put ${n} in it.';
        throw new InputError(
          `${place(line)}: The key ${quoted(each)} was already used at ${place(earlier)}. Each event needs its own.${hint}`,
        );
      }
      lineOfKey.push(line);
    }
    const message = new MessageVariables(event);
    const parts = partCounts.map(
      (count) => count && attempt('Cannot count its parts', () => partCountOf(count(message))),
    );
    yield {
      ...event,
      schemaId: workload.schemaId,
      keys,
      group: groupFrom(group, message),
      ...(partCounts.some(Boolean) && { parts }),
    };
  }
}
