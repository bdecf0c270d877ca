import { InputError } from '../../../base/errors.js';
import { compile } from '../../../base/expressions/expression.js';
import {
  keysFrom,
  MessageVariables,
  messageVariableTypes,
} from '../../../base/messages/message-variables.js';
import { groupBy } from '../../../base/sets.js';
import { plain } from '../../../base/text.js';
import type { LoggedWrite } from '../../../reporting/traffic-log.js';
import type { SeenMessage } from '../watch/traffic.js';
import { isPlainWord, listed } from './inference.js';
import { byScores, type Entries, type Match, matchMessages, matchWrites } from './key-matches.js';
import { fieldsOf, keyOf, type Role, roleOf, roles } from './message-fields.js';

/** A value of the first messages that differs from event to event, and where it comes again. */
export interface Key {
  path: string;
  role: Role;
  entries: Entries;
  later: Match<SeenMessage>[];
  /** To how many targets it is written. */
  targets: number;
}

export interface KeyEvidence {
  /** The messages with which events begin. */
  first: readonly SeenMessage[];
  later: readonly SeenMessage[];
  /** The writes to each target. */
  writes: readonly (readonly LoggedWrite[])[];
}

const maxCandidates = 30;
/** A producer may send an event twice, so a key need not differ in quite every message. */
const leastDistinctShare = 0.9;

/** Undefined unless most messages have the value, and it differs between them. */
function entriesBy(
  first: readonly SeenMessage[],
  valueOf: (message: SeenMessage) => string | undefined,
): Entries | undefined {
  const having = first.filter((message) => valueOf(message) !== undefined);
  const entries = new Map(
    [...groupBy(having, (message) => valueOf(message) ?? '')].map(([key, [entry]]) => [
      key,
      entry as SeenMessage,
    ]),
  );
  // An event may begin with several messages, each on another route.
  const routeOf = ({ queues, request }: SeenMessage): string =>
    JSON.stringify([queues, request?.method, request?.url.pathname.split('/').filter(isPlainWord)]);
  const differs = [...groupBy(having, routeOf).values()].every(
    (same) => new Set(same.map(valueOf)).size >= leastDistinctShare * same.length,
  );
  return 2 * having.length >= first.length && differs && 4 * entries.size >= having.length
    ? entries
    : undefined;
}

/** The fields whose values differ between the messages, with the likeliest keys first. */
export function varyingFieldsOf(first: readonly SeenMessage[]): Pick<Key, 'path' | 'role' | 'entries'>[] {
  const paths = new Set(first.slice(0, 100).flatMap((message) => [...fieldsOf(message).keys()]));
  return [...paths]
    .flatMap((path) => {
      const entries = entriesBy(first, (message) => keyOf(fieldsOf(message).get(path)));
      const [example] = entries?.values() ?? [];
      return entries && example ? { path, role: roleOf(path, fieldsOf(example)), entries } : [];
    })
    .sort(
      byScores(({ role, path }) => [-roles.indexOf(role), Number(path.startsWith('body')), -path.length]),
    );
}

function followed(field: Pick<Key, 'path' | 'role' | 'entries'>, { first, later, writes }: KeyEvidence): Key {
  const entries = new Set(field.entries.values());
  return {
    ...field,
    later: matchMessages(
      [...first.filter((message) => !entries.has(message)), ...later],
      field.entries,
      field.path,
    ),
    targets: writes.filter((own) => matchWrites(own, field.entries).length > 0).length,
  };
}

const isText = ({ entries }: Key): boolean => [...entries.keys()].some((key) => /[^\d-]/.test(key));

/** A number that is not named like an id may be an amount or an operand. It is the event's own only if it is stored. */
const isOfBusiness = (key: Key): boolean =>
  key.role === 'businessId' || (key.role === 'businessValue' && (isText(key) || key.targets > 0));

/** An amount may differ between events by chance, and new ones can't be made up. An e-mail address that goes somewhere will do. */
export const isReplayable = (key: Key): boolean =>
  key.role !== 'other' || (isText(key) && key.path.startsWith('body') && key.targets + key.later.length > 0);

export const haveSameValues = (one: Pick<Key, 'entries'>, other: Pick<Key, 'entries'>): boolean =>
  [...one.entries].every(([key, message]) => other.entries.get(key) === message);

/** The key that the user has named. */
export function statedKey(source: string, evidence: KeyEvidence): Key {
  const expression = compile(source, messageVariableTypes);
  const entries = entriesBy(evidence.first, (message) => {
    try {
      return keysFrom(expression(new MessageVariables(message)))[0];
    } catch {
      return undefined;
    }
  });
  if (entries) return followed({ path: source, role: 'businessId', entries }, evidence);
  const others = varyingFieldsOf(evidence.first)
    .slice(0, 5)
    .map(({ path }) => plain(path));
  throw new InputError(
    `--key: ${plain(source)} does not give each event's first message a value of its own.${others.length > 0 ? ` These do: ${listed(others)}.` : ''}`,
  );
}

/**
 * Picks the value that follows events furthest. Among those that follow them equally far, an id of the business comes
 * before that of an envelope or a trace. Throws if two are equally good, and returns undefined if there is none.
 */
export function inferKey(evidence: KeyEvidence): Key | undefined {
  const candidates = varyingFieldsOf(evidence.first)
    .filter(
      ({ path }) =>
        !/^(routingKey|exchange|properties\.(timestamp|replyTo|expiration))|trace(parent|state)/i.test(path),
    )
    .slice(0, maxCandidates)
    .map((field) => followed(field, evidence));
  const reachOf = ({ entries, later }: Key): number =>
    entries.size + later.filter(({ item }) => item.deliveries.length > 0).length;
  const furthest = Math.max(...candidates.map(reachOf));
  const scoresOf = (key: Key): number[] => [
    Number(isOfBusiness(key)),
    Number(key.role !== 'other'),
    Number(isReplayable(key)),
    key.targets,
    Number(key.role === 'envelopeId'),
    -roles.indexOf(key.role),
    // Of an envelope's ids, the one that stays in its place is the event's, as Celery's `root_id` is.
    key.role === 'envelopeId' ? -new Set([key.path, ...key.later.map(({ place }) => place)]).size : 0,
  ];
  const [best, ...rest] = candidates
    .filter((each) => reachOf(each) >= 0.95 * furthest)
    .sort(byScores(scoresOf));
  if (!best) return undefined;
  // Any id of an envelope will do, since it means nothing to the application.
  const rivals = rest.filter(
    (other) =>
      byScores(scoresOf)(best, other) === 0 && !haveSameValues(best, other) && best.role !== 'envelopeId',
  );
  if (rivals.length === 0) return best;
  if (!isReplayable(best)) return undefined;
  throw new InputError(
    `${listed([best, ...rivals].map(({ path }) => plain(path)))} are equally good keys: each differs between the ${best.entries.size} events, and goes as far with them. ` +
      `Say which one names an event, as in --key '${plain(best.path).replaceAll("'", '"')}'.`,
  );
}
