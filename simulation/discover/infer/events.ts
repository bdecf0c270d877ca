import { hasTables } from '../../../base/targets.js';
import type { DependencyProtocol } from '../../../base/dependency-url.js';
import { groupBy } from '../../../base/sets.js';
import type { LoggedWrite } from '../../../reporting/traffic-log.js';
import type { SeenDelivery, SeenMessage, Traffic } from '../watch/traffic.js';
import { isPlainWord } from './inference.js';
import type { Key } from './key.js';
import { type Match, matchWrites } from './key-matches.js';

/** One event, with all that it was seen to cause. */
export interface SeenEvent {
  key: string;
  entry: SeenMessage;
  /** In the order of time, as are the deliveries. */
  messages: SeenMessage[];
  deliveries: SeenDelivery[];
}

/** What one component writes to one table, one family of Redis keys or one HTTP path. */
export interface Target {
  component: string;
  /** How `accepted` or `effects` would name it. */
  source: Record<string, string>;
  label: string;
  writes: Map<SeenEvent, LoggedWrite[]>;
  /** It is an inbox, an outbox, a lock or a cache, and not the result of the work. */
  isBookkeeping: boolean;
}

type Protocols = Traffic['protocols'];

const bookkeeping =
  /(in|out)_?box|dedup|idempot|processed($|_?(message|event|id|key))|(^|[^a-z])(seen|locks?|cache|sessions?)($|[^a-z])|celery|migration/i;

/** The writes of each component to each target. A part of a Redis key or a path that varies becomes a `*`. */
export function writesByTarget(
  writes: readonly LoggedWrite[],
  protocols: Protocols,
): { pattern: string; writes: LoggedWrite[] }[] {
  const partsOf = ({ target }: LoggedWrite): string[] => target.split(/([:/ ])/);
  const stored = writes.filter(({ target, kind }) => target !== '' && kind !== 'function');
  return [...groupBy(stored, ({ component, dependency }) => `${component} ${dependency}`).values()].flatMap(
    (own) => {
      const uses = groupBy(own.flatMap(partsOf), (part) => part);
      const isFixed = (part: string): boolean =>
        isPlainWord(part) &&
        (uses.get(part)?.length ?? 0) >= (/\d/.test(part) ? Math.max(4, own.length / 4) : 3);
      const patternOf = (write: LoggedWrite): string =>
        hasTables(protocols[write.dependency] ?? 'tcp')
          ? write.target
          : partsOf(write)
              .map((part) =>
                isFixed(part) ? part : part.replace(/^((?:[a-z]+[-_.]){0,5}(?=.*\d))?.*$/s, '$1*'),
              )
              .join('');
      return [...groupBy(own, patternOf)].map(([pattern, same]) => ({ pattern, writes: same }));
    },
  );
}

function sourceOf(dependency: string, pattern: string, protocol: DependencyProtocol): Record<string, string> {
  if (protocol !== 'http') return { dependency, [hasTables(protocol) ? 'table' : 'key']: pattern };
  const [method = '', ...path] = pattern.split(' ');
  return { dependency, method, path: path.join(' ') };
}

function targetsOf(
  grouped: ReturnType<typeof writesByTarget>,
  protocols: Protocols,
  events: ReadonlyMap<string, SeenEvent>,
  match: (writes: readonly LoggedWrite[]) => Match<LoggedWrite>[],
): Target[] {
  return grouped.flatMap(({ pattern, writes }) => {
    const matches = match(writes.filter(({ kind }) => kind !== 'delete'));
    const [first] = matches;
    if (!first) return [];
    const { component, dependency } = first.item;
    const protocol = protocols[dependency] ?? 'tcp';
    const byEvent = [...groupBy(matches, ({ keys }) => events.get(keys.join()))];
    // Other numbers in a row may equal small keys, so the run is told where to look.
    const needsColumn =
      hasTables(protocol) && /^[a-z_]\w*$/i.test(first.place) && /^\d+$/.test(first.keys.join());
    const isEmptied = 2 * writes.filter(({ kind }) => kind === 'delete').length >= byEvent.length;
    return {
      component,
      source: { ...sourceOf(dependency, pattern, protocol), ...(needsColumn && { column: first.place }) },
      label: `${dependency} ${hasTables(protocol) ? 'table ' : ''}${pattern}`,
      writes: new Map(
        byEvent.flatMap(([event, own]) => (event ? [[event, own.map(({ item }) => item)] as const] : [])),
      ),
      isBookkeeping: isEmptied || bookkeeping.test(pattern),
    };
  });
}

function eventOf(key: string, entry: SeenMessage, later: readonly SeenMessage[]): SeenEvent {
  const messages = [entry, ...later.toSorted((a, b) => a.atMs - b.atMs)];
  return {
    key,
    entry,
    messages,
    deliveries: messages.flatMap(({ deliveries }) => deliveries).sort((a, b) => a.atMs - b.atMs),
  };
}

export interface Followed {
  events: SeenEvent[];
  targets: Target[];
}

/** Gathers each event's messages and writes by its key. Events that began after `cutoffMs` are left out. */
export function followByKey(
  key: Key,
  grouped: ReturnType<typeof writesByTarget>,
  protocols: Protocols,
  cutoffMs: number,
): Followed {
  const later = groupBy(
    key.later.flatMap(({ item, keys }) => keys.map((each) => ({ item, key: each }))),
    (match) => match.key,
  );
  const events = new Map(
    [...key.entries]
      .filter(([, { atMs }]) => atMs <= cutoffMs)
      .map(([own, entry]) => [
        own,
        eventOf(
          own,
          entry,
          (later.get(own) ?? []).map(({ item }) => item),
        ),
      ]),
  );
  return {
    events: [...events.values()],
    targets: targetsOf(grouped, protocols, events, (writes) => matchWrites(writes, key.entries)),
  };
}

/**
 * For events that were sent one at a time: all that happened between one and the next belongs to the first. As in a run, a
 * write belongs to the last event that its component got, even if the next one is on its way by then.
 */
export function followByTime(
  first: readonly SeenMessage[],
  later: readonly SeenMessage[],
  grouped: ReturnType<typeof writesByTarget>,
  protocols: Protocols,
): Followed {
  const keyAt = ({ atMs }: { atMs: number }): string =>
    `event ${first.findLastIndex((entry) => entry.atMs <= atMs + 20) + 1}`;
  const caused = groupBy(later, keyAt);
  const events = new Map(
    first.map((entry) => [keyAt(entry), eventOf(keyAt(entry), entry, caused.get(keyAt(entry)) ?? [])]),
  );
  const writtenFor = (write: LoggedWrite): string =>
    [...events.values()].findLast(({ deliveries }) =>
      deliveries.some(({ component, atMs }) => component === write.component && atMs <= write.atMs),
    )?.key ?? keyAt(write);
  const match = (writes: readonly LoggedWrite[]): Match<LoggedWrite>[] =>
    writes.map((item) => ({ item, place: '', keys: [writtenFor(item)] }));
  return { events: [...events.values()], targets: targetsOf(grouped, protocols, events, match) };
}
