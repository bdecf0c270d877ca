import { InputError } from '../../../base/errors.js';
import { groupBy } from '../../../base/sets.js';
import { plain, quoted } from '../../../base/text.js';
import { isTemporary, type SeenMessage } from '../watch/traffic.js';
import { conditionFor } from './conditions.js';
import { type Inference, listed, share } from './inference.js';
import type { Key } from './key.js';
import type { Match } from './key-matches.js';

export interface KeyExpressions {
  key: Inference<string>;
  byQueue: Map<string, Inference<string>>;
  /** Set if the workload's events have their key elsewhere. */
  ofWorkload: string | undefined;
}

/** One queue may hold messages of several shapes, as Celery's does. */
function expressionFor(queue: string, matches: readonly Match<SeenMessage>[]): string {
  const [[place, own] = ['', []], ...others] = groupBy(matches, (match) => match.place);
  if (others.length === 0) return place;
  const rest = others.flatMap(([, theirs]) => theirs);
  const condition = conditionFor(
    own.map(({ item }) => item),
    rest.map(({ item }) => item),
  );
  if (condition !== undefined) return `${condition} ? ${place} : ${expressionFor(queue, rest)}`;
  throw new InputError(
    `The messages in queue ${quoted(queue)} have their key at ${listed(matches.map((match) => plain(match.place)))}, and no field tells which is where. Give --key a value that they all have in one place.`,
  );
}

/** Gives `lifecycle.key`, and an expression for each queue whose messages have the key somewhere else. */
export function keyExpressionsOf({ path, entries, later }: Key, total: number): KeyExpressions {
  const all = [...[...entries].map(([key, item]) => ({ item, place: path, keys: [key] })), ...later];
  const inQueues = all.flatMap((match) =>
    [...new Set(match.item.deliveries.map(({ queue }) => queue))]
      .filter(Boolean)
      .map((queue) => ({ queue, match })),
  );
  const byQueue = new Map(
    [...groupBy(inQueues, ({ queue }) => queue)].map(([queue, own]) => {
      const matches = own.map(({ match }) => match);
      const events = new Set(matches.flatMap(({ keys }) => keys)).size;
      return [
        queue,
        {
          value: expressionFor(queue, matches),
          basis: `The key is here in this queue, in ${share(events, entries.size)}.`,
        },
      ];
    }),
  );
  // Only the general expression can serve a temporary queue.
  const [, unnamed] = [...byQueue].find(([queue]) => isTemporary(queue)) ?? [];
  const [first] = byQueue.values();
  const key = (unnamed ?? first)?.value ?? path;
  const recurs = later.length > 0 ? `, and comes again in ${later.length} later messages` : '';
  const isHttp = [...entries.values()].some(({ request }) => request);
  return {
    key: { value: key, basis: `It has a value of its own in ${share(entries.size, total)}${recurs}.` },
    byQueue: new Map([...byQueue].filter(([queue, { value }]) => value !== key && !isTemporary(queue))),
    ofWorkload: key === path || (!isHttp && key === first?.value) ? undefined : path,
  };
}
