import { doubts } from '../../../ledger/outcome.js';
import type { ExpectationReport, LossRow, Remedy } from '../../recording/report.js';
import type { Manifest } from '../../recording/manifest.js';
import type { Doubt } from '../checks/check.js';
import {
  accepted,
  byCommand,
  eachPart,
  effects,
  keyOf,
  lateAcks,
  longerDrain,
  namedParts,
  ownEffects,
  parked,
  validity,
} from '../checks/remedies.js';
import type { Unsettled } from './expectation.js';

/** Gives the lines that would settle the lifecycles in one row of `unknowns`. */
function remediesFor(
  { cause, from, to }: LossRow,
  manifest: Manifest,
  sideQueue: string | undefined,
): Remedy[] {
  const { rules, scene: finalState } = manifest;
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
      const { store, isShared } = finalState.ends[entry] ?? {};
      const byStore = isShared ? ownEffects(to) : store === null ? effects : eachPart;
      return [
        byStore,
        ...([...rules.earlyAckers, ...finalState.lateAckers].includes(to) ? [] : [lateAcks(to)]),
      ];
    }
    case doubts.unsureWrite: {
      const isEnd = rules.endsAt.flat().some(({ component }) => component === to);
      const stores = finalState.writtenStores?.filter(({ ends }) =>
        isEnd ? ends.includes(to) : ends.length === 0,
      );
      return stores?.map((store) => byCommand(store, manifest)) ?? [];
    }
    case doubts.guessedEnd: {
      const isFilter = rules.mayEndAt.some(({ component, isGuess }) => isGuess && component === to);
      return [
        {
          purpose: `Accept the guess, only if those events are meant to end at ${to}`,
          under: `its entry in lifecycle.${isFilter ? 'mayEndAt' : 'endsAt'}`,
          line: 'guess: false',
        },
      ];
    }
    case doubts.timer:
      return [
        {
          purpose: `Turn off the timer of ${from}, or follow an id in each message in place of workload.oneAtATime`,
          under: 'lifecycle',
          line: 'key: body.YOUR_FIELD',
        },
      ];
    case doubts.moved:
      return [parked(undefined)];
    case doubts.unread:
      return [parked(sideQueue)];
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

/** All that has kept a run from a pass or a fail. */
export interface OpenQuestions {
  doubts: readonly Doubt[];
  unknowns: readonly LossRow[];
  unsettled: Unsettled;
  sideQueues: ReadonlyMap<string, string>;
  expectations: readonly ExpectationReport[];
}

/** Gives the lines that would show whether an effect is stored twice. */
function forRepeats(manifest: Manifest, end: string): Remedy[] {
  const { ends, stores, writtenStores = [] } = manifest.scene;
  if (stores.some(({ unsure }) => unsure?.length))
    return writtenStores.filter((store) => store.ends.length > 0).map((store) => byCommand(store, manifest));
  return [ends.some(({ isShared }) => isShared) ? ownEffects(end) : namedParts(end)];
}

/** Gives every line that would help to settle an inconclusive run, without repeats. */
export function remediesOf(open: OpenQuestions, manifest: Manifest): Remedy[] {
  const isUndecidedBy = (figure: string): boolean =>
    open.expectations.some(({ result, observed }) => result === 'inconclusive' && figure in observed);
  const end = manifest.rules.endsAt[0]?.[0]?.component ?? '';
  const forRedeliveries = manifest.scene.ends.some(({ store }) => store === null) ? effects : namedParts(end);
  const all = [
    ...open.doubts.flatMap(({ remedies = [] }) => remedies),
    ...open.unknowns.flatMap((row) => remediesFor(row, manifest, open.sideQueues.get(row.from))),
    ...(open.unsettled.duplicated > 0 && isUndecidedBy('lifecycles.duplicated') ? [forRedeliveries] : []),
    ...(open.unsettled.doubled > 0 && isUndecidedBy('effects.doubled') ? forRepeats(manifest, end) : []),
  ];
  return [...new Map(all.map((remedy) => [`${remedy.under} ${remedy.line}`, remedy])).values()];
}
