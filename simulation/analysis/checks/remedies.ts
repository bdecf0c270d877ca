import { doubts } from '../../../ledger/outcome.js';
import type { ExpectationReport, LossRow, Remedy } from '../../recording/report.js';
import type { Manifest } from '../../recording/manifest.js';
import type { Doubt } from './evidence.js';
import type { Unsettled } from './expectation.js';

const duration = (ms: number): string => `${Math.ceil(ms / 1000)}s`;

export const effects: Remedy = {
  purpose: 'Let the store say what was finished',
  under: 'lifecycle',
  line: 'effects: YOUR COMMAND # prints the stored keys, one a line',
};

const eachPart: Remedy = {
  purpose: 'Let the store say which parts were finished',
  under: 'lifecycle',
  line: 'effects: YOUR COMMAND # prints a line for each stored part: the key, a tab, and the name of the part',
};

export const accepted: Remedy = {
  purpose: 'Say which events the source took on',
  under: 'lifecycle',
  line: 'accepted: YOUR COMMAND # prints their keys, one a line',
};

const namedParts = (end: string): Remedy => ({
  purpose: 'Say how many parts an event has, or have effects print each key with a tab and its part',
  under: 'lifecycle.endsAt',
  line: `- { component: ${end}, parts: size(body.items) } # or a number`,
});

export const parked = (queue: string | undefined): Remedy => ({
  purpose: 'List the queues that mean failure',
  under: 'lifecycle',
  line:
    queue === undefined
      ? 'parked: [] # or their names'
      : `parked: [${JSON.stringify(queue)}] # or [], if none does`,
});

export const longerDrain = ({ rules, runTimeMs }: Manifest): Remedy => ({
  purpose: 'Wait longer for the system to come to rest',
  under: 'lifecycle',
  line: `drain: ${duration(Math.max(120_000, 2 * (runTimeMs + rules.withinMs)))}`,
});

/** A sender and its receiver must find the key in the same place. */
export const keyOf = (components: readonly string[], field = 'body.YOUR_FIELD'): Remedy => ({
  purpose: `Say where the messages of ${components.join(' and ')} have their key`,
  under: 'lifecycle',
  line: `keys: { components: { ${components.map((name) => `${name}: '${field}'`).join(', ')} } }`,
});

const validity: Remedy = {
  purpose: 'Say what a right result looks like, in a way that fits every message',
  under: 'lifecycle',
  line: 'valid: has(body.YOUR_FIELD) && body.YOUR_FIELD > 0',
};

const ownEffects = (end: string): Remedy => ({
  purpose: 'Give each end its own store',
  under: 'lifecycle.endsAt',
  line: `- { component: ${end}, effects: YOUR COMMAND } # prints the keys that ${end} stored`,
});

const lateAcks = (end: string): Remedy => ({
  purpose: `Or, only if ${end} acks after its work is stored`,
  under: `system.components.${end}`,
  line: 'acks: late',
});

/** The lines that would settle the lifecycles of one row of `unknowns`. */
function remediesFor({ cause, from, to, detail }: LossRow, manifest: Manifest): Remedy[] {
  const { rules, scene } = manifest;
  const end = rules.endsAt[0]?.[0]?.component ?? to;
  switch (cause) {
    case doubts.unproven: {
      const isEnd = rules.endsAt.flat().some(({ component }) => component === to);
      if (!isEnd)
        return [
          {
            purpose: `Say which events may stop at ${to}`,
            under: 'lifecycle',
            line: `mayEndAt: [{ component: ${to}, where: YOUR CONDITION }]`,
          },
        ];
      const entry = rules.endsAt.findIndex((places) => places.some(({ component }) => component === to));
      const { store, isShared } = scene.ends[entry] ?? {};
      const byStore = isShared ? ownEffects(to) : store === null ? effects : eachPart;
      return [byStore, ...([...rules.earlyAckers, ...scene.lateAckers].includes(to) ? [] : [lateAcks(to)])];
    }
    case doubts.moved:
    case doubts.unread:
      return [parked(/"(.*)"/.exec(detail ?? '')?.[1])];
    case doubts.ignored:
      return [accepted];
    case doubts.repeated:
      return [
        { ...accepted, purpose: `If ${from} sends one event again, say which events it took on` },
        namedParts(end),
      ];
    case doubts.gathered:
      return [
        validity,
        { ...lateAcks(from), purpose: `Or, only if ${from} stores each part before it acks` },
      ];
    case doubts.partial:
      return [namedParts(end)];
    case doubts.swallowed:
      return [
        { purpose: `If ${from} drops parts on purpose`, under: 'lifecycle', line: `mayEndAt: [${from}]` },
        namedParts(end),
      ];
    case doubts.tainted:
    case doubts.undecided:
      return [validity];
    case doubts.keyless:
    case doubts.contradicted:
      return [keyOf([from])];
    case doubts.queued:
    case doubts.delayed:
    case doubts.held:
    case doubts.moving:
      return [longerDrain(manifest)];
    case doubts.unseenPolicy:
      return [
        {
          purpose: "Show the run the broker's policies and bindings",
          under: 'system',
          line: 'definitions: definitions.json # from rabbitmqctl export_definitions',
        },
        { purpose: 'Or state that it has no policy', under: 'system', line: 'definitions: { policies: [] }' },
      ];
    case doubts.shovel:
      return [
        {
          purpose: 'Start a program that moves the messages as the shovel or federation link would',
          under: 'system.components',
          line: 'shovel: { command: ./move-messages }',
        },
      ];
    case doubts.unwatched:
      return [{ purpose: 'Hit only events that the run saw begin', under: 'each fault', line: 'at: 3s' }];
    case doubts.unobserved:
      return [
        {
          purpose: `Have the program that reads ${to} connect through the proxy, and set NODE_OPTIONS only here`,
          under: 'its component',
          line: "env: { YOUR_BROKER_VARIABLE: '${AMQP_URL}' }",
        },
      ];
    default:
      return [];
  }
}

export interface OpenQuestions {
  doubts: readonly Doubt[];
  unknowns: readonly LossRow[];
  unsettled: Unsettled;
  expectations: readonly ExpectationReport[];
}

/** Every line that would help to settle an inconclusive run, each once. */
export function remediesOf(open: OpenQuestions, manifest: Manifest): Remedy[] {
  const hangsOn = (figure: string): boolean =>
    open.expectations.some(({ result, observed }) => result === 'inconclusive' && figure in observed);
  const end = manifest.rules.endsAt[0]?.[0]?.component ?? '';
  const forRedeliveries = manifest.scene.ends.some(({ store }) => store === null) ? effects : namedParts(end);
  const all = [
    ...open.doubts.flatMap(({ remedies = [] }) => remedies),
    ...open.unknowns.flatMap((row) => remediesFor(row, manifest)),
    ...(open.unsettled.duplicated > 0 && hangsOn('lifecycles.duplicated') ? [forRedeliveries] : []),
    ...(open.unsettled.doubled > 0 && hangsOn('effects.doubled')
      ? [manifest.scene.ends.some(({ isShared }) => isShared) ? ownEffects(end) : namedParts(end)]
      : []),
  ];
  return [...new Map(all.map((remedy) => [`${remedy.under} ${remedy.line}`, remedy])).values()];
}
