// Finds a condition on one field that is true of some messages and false of the others.
import { secretName } from '../../testbed/processes/masks.js';
import type { SeenMessage } from '../watch/traffic.js';
import { fieldsOf, lastNameOf, roleOf } from './message-fields.js';

const maxValuesListed = 4;
/** An explanation counts only if the messages could have been divided in at least so many ways. */
const leastDivisions = 150;

const valuesAt = (messages: readonly SeenMessage[], path: string): unknown[] =>
  messages.map((message) => fieldsOf(message).get(path));

const literal = (value: unknown): string =>
  typeof value === 'string' ? JSON.stringify(value) : String(value);

/** The condition is written into the scenario, so it may name only a value that is a label, and not one that is data. */
const isLabel = (value: unknown): boolean =>
  typeof value === 'boolean' ||
  (typeof value === 'bigint' && String(value).length <= 4) ||
  (typeof value === 'string' && /^[\w.:/-]{1,80}$/.test(value) && value.replace(/\D/g, '').length <= 4);

const isNumber = (value: unknown): boolean => typeof value === 'bigint' || typeof value === 'number';

/** The fields that frameworks and brokers route by come first, and then the shallowest. */
function pathsOf(messages: readonly SeenMessage[], others: readonly SeenMessage[]): string[] {
  const [first] = messages;
  // A message that was dead-lettered is delivered with another route than it was sent with.
  const isRerouted = [...messages, ...others].some(({ queues, deliveries }) =>
    deliveries.some(({ queue }) => !queues.includes(queue)),
  );
  const fields = first ? fieldsOf(first) : new Map<string, unknown>();
  const rank = (path: string): number =>
    /^(headers\.task|body\.pattern|body\.task|routingKey|properties\.type)$/.test(path)
      ? 0
      : path.split(/[.[]/).length;
  return [...fields.keys()]
    .filter((path) => !isRerouted || (path !== 'routingKey' && path !== 'exchange'))
    .filter((path) => !secretName.test(lastNameOf(path)) && !/authorization|cookie/i.test(path))
    .sort((a, b) => rank(a) - rank(b));
}

/** It lists the values of the wanted messages, so that a value which was never seen is not let through. */
function byLabel(
  path: string,
  wanted: readonly SeenMessage[],
  others: readonly SeenMessage[],
): string | undefined {
  const [own, rest] = [valuesAt(wanted, path), valuesAt(others, path)];
  const labels = [...new Set(own)];
  const recur = labels.length <= maxValuesListed && own.length >= 2 * labels.length;
  if (!recur || !labels.every(isLabel) || rest.some((value) => value === undefined || labels.includes(value)))
    return undefined;
  return labels.length > 1
    ? `${path} in [${labels.map(literal).sort().join(', ')}]`
    : `${path} == ${literal(labels[0])}`;
}

function byThreshold(
  path: string,
  wanted: readonly SeenMessage[],
  others: readonly SeenMessage[],
): string | undefined {
  const [own, rest] = [valuesAt(wanted, path), valuesAt(others, path)];
  const [first] = wanted;
  if (
    !first ||
    ![...own, ...rest].every(isNumber) ||
    roleOf(path, fieldsOf(first)) !== 'other' ||
    !path.startsWith('body')
  )
    return undefined;
  if (/time|date|_at$|^(n|i|ts|seq\w*|index)$/i.test(lastNameOf(path))) return undefined;
  const [[least, most], [othersLeast, othersMost]] = [rangeOf(own), rangeOf(rest)];
  return most < othersLeast ? `${path} <= ${most}` : least > othersMost ? `${path} >= ${least}` : undefined;
}

const rangeOf = (values: readonly unknown[]): [number, number] => [
  values.reduce<number>((least, value) => Math.min(least, Number(value)), Infinity),
  values.reduce<number>((most, value) => Math.max(most, Number(value)), -Infinity),
];

const firstOf = (paths: readonly string[], find: (path: string) => string | undefined): string | undefined =>
  paths.map(find).find((found) => found !== undefined);

/** Tells two kinds of message apart, such as the tasks of a chain. */
export function conditionFor(
  wanted: readonly SeenMessage[],
  others: readonly SeenMessage[],
): string | undefined {
  const paths = pathsOf(wanted, others);
  const byPresence = (path: string): string | undefined =>
    /^(body|headers)\.\w+$/.test(path) &&
    !valuesAt(wanted, path).includes(undefined) &&
    valuesAt(others, path).every((value) => value === undefined)
      ? `has(${path})`
      : undefined;
  return firstOf(paths, (path) => byLabel(path, wanted, others)) ?? firstOf(paths, byPresence);
}

/**
 * Explains why a component treats some events differently, as a filter would. A bug may have a pattern too, so the patterns
 * that are typical of bugs explain nothing: a field that is missing or null, an id, and being the last to come.
 */
export function explanationFor(
  wanted: readonly SeenMessage[],
  others: readonly SeenMessage[],
): string | undefined {
  const fewer = Math.min(wanted.length, others.length, 10);
  let divisions = 1;
  for (let taken = 0; taken < fewer; taken++)
    divisions *= (wanted.length + others.length - taken) / (taken + 1);
  const cameLast = rangeOf(wanted.map(({ atMs }) => atMs))[0] > rangeOf(others.map(({ atMs }) => atMs))[1];
  if (divisions < leastDivisions || cameLast) return undefined;
  const paths = pathsOf(wanted, others).filter(
    (path) => !path.startsWith('properties') || path === 'properties.type',
  );
  const areNoIds = paths.filter((path) => wanted[0] && !roleOf(path, fieldsOf(wanted[0])).endsWith('Id'));
  return (
    firstOf(areNoIds, (path) => byLabel(path, wanted, others)) ??
    firstOf(areNoIds, (path) => byThreshold(path, wanted, others))
  );
}
