import { InputError } from '../../base/errors.js';
import { counted, plain } from '../../base/text.js';
import { workloadComponent } from '../../schemas/routing.js';
import { type Comment, commentedYaml } from './commented-yaml.js';
import { finishedSystem } from './draft-system.js';
import { type Inference, listed, withoutExamples } from './infer/inference.js';
import { keyExpressionsOf } from './infer/key-expressions.js';
import { lifecycleOf } from './infer/lifecycle.js';
import { paceOf } from './infer/pace.js';
import type { Learnt } from './infer/learnt.js';
import type { SystemDraft } from './sources/system-draft.js';

export interface DraftOptions {
  /** The `folder` of the scenario, if that is not the file's own. */
  folder: string | undefined;
  /** The path of the samples from that folder. */
  samplesFile: string;
  /** The command of `--effects`. */
  effects: string | undefined;
}

export interface Draft {
  text: string;
  key: string | null;
  ends: string[];
  /** What the user should look at. */
  doubts: string[];
}

const heading =
  'Written by eventsim discover, from a run with no faults. Each comment says what its line rests on.';

/** Puts together the text of the scenario. */
export function draftScenario(draft: SystemDraft, learnt: Learnt, options: DraftOptions): Draft {
  const { traffic, followed, origin, key, samples, replaced, jobs } = learnt;
  const {
    endsAt,
    mayEndAt,
    parked,
    accepted,
    unchecked: partlyWritten,
    ends,
    doubts: aboutEvents,
  } = lifecycleOf(followed, traffic, samples !== undefined);
  if (endsAt.length === 0)
    throw new InputError(
      [
        'No event was seen to come to an end at a consumer, so there is nothing to test.',
        ...aboutEvents,
      ].join('\n'),
    );
  if (options.effects !== undefined && !key)
    throw new InputError('--effects prints keys, and these events have none.');
  const { system, comments, doubts: aboutSystem } = finishedSystem(draft, learnt);
  /** Notes an inference's comment, and gives its value. */
  const stated = (inference: Inference | undefined, ...path: Comment['path']): unknown => {
    if (inference) comments.push({ ...inference, path });
    return inference?.value;
  };
  const all = (inferences: readonly Inference[], name: string): unknown[] | undefined =>
    inferences.length > 0
      ? inferences.map((each, index) => stated(each, 'lifecycle', name, index))
      : undefined;
  const expressions = key && keyExpressionsOf(key, origin.first.length);
  const pace = paceOf(followed, !key);
  const senders = listed(replaced.map((name) => (name === workloadComponent ? 'discover' : plain(name))));
  const workload = samples && {
    samples: stated(
      {
        value: options.samplesFile,
        basis: `${counted(samples.samples.length, 'event')} as ${senders} sent them. The file holds real data.`,
      },
      'workload',
      'samples',
    ),
    fresh:
      samples.fresh.length > 0
        ? stated(
            {
              value: samples.fresh,
              basis: 'These differed between events. They get new values in each event of each run.',
            },
            'workload',
            'fresh',
          )
        : undefined,
    count: pace.count,
    to: samples.to,
    rate: stated(pace.rate, 'workload', 'rate'),
    oneAtATime: key
      ? undefined
      : stated(
          {
            value: true,
            basis:
              'No value goes with an event from hop to hop, so each waits until the one before it is done.',
          },
          'workload',
          'oneAtATime',
        ),
    retry:
      samples.to.http &&
      stated(
        {
          value: { times: 10, after: '300ms' },
          basis: 'A caller that gets no answer tries again.',
          isGuess: true,
        },
        'workload',
        'retry',
      ),
    key: expressions?.ofWorkload,
  };
  const queues = [...(expressions?.byQueue ?? [])].map(
    ([queue, each]) => [queue, stated(each, 'lifecycle', 'keys', 'queues', queue)] as const,
  );
  // The command of `--effects` reads the store itself, but only for the ends that have no other.
  const isReadByCommand = options.effects !== undefined && ends.every(({ stores }) => stores.length === 0);
  const unproxied = (isReadByCommand ? [] : (draft.unproxied ?? [])).map((name) => ({
    value: `the store at $${name}`,
    basis: 'It does not lead through the proxy, so its writes are not seen and no fault can hit it.',
  }));
  const lifecycle = {
    key: stated(expressions?.key, 'lifecycle', 'key'),
    keys: queues.length > 0 ? { queues: Object.fromEntries(queues) } : undefined,
    accepted: stated(accepted, 'lifecycle', 'accepted'),
    endsAt: all(endsAt, 'endsAt'),
    mayEndAt: all(mayEndAt, 'mayEndAt'),
    parked: stated(parked, 'lifecycle', 'parked'),
    effects: options.effects,
    unchecked: all([...unproxied, ...partlyWritten], 'unchecked'),
    within: stated(pace.within, 'lifecycle', 'within'),
  };
  const havePorts = [...traffic.components]
    .filter(([, { ports, queues: read }]) => ports.length > 0 && read.length > 0)
    .map(([name]) => plain(name));
  const scenario = {
    name: draft.system.name,
    folder: options.folder,
    system,
    workload,
    duration:
      samples || (jobs.length > 0 && jobs.every((name) => traffic.components.get(name)?.hasFinished))
        ? undefined
        : stated(
            {
              value: `${Math.ceil(traffic.forMs / 1000)}s`,
              basis: `The traffic did not end by itself. A workload can't take its place, since ${origin.obstacle}.`,
            },
            'duration',
          ),
    lifecycle,
    explore:
      havePorts.length > 0
        ? {
            skip: stated(
              {
                value: ['secondInstance'],
                basis: `A second ${listed(havePorts)} would find its port taken.`,
              },
              'explore',
              'skip',
            ),
          }
        : undefined,
  };
  const withoutStore =
    options.effects === undefined
      ? ends
          .filter(({ stores, component }) => stores.length === 0 && !learnt.drains.has(component))
          .map(({ component }) => plain(component))
      : [];
  const aboutAcks = `No write of ${listed(withoutStore)} was seen to store an event, so a verdict rests on acks there, and may be inconclusive after a kill.${key ? ' Give --effects a command that prints the keys which were stored.' : ''}`;
  const isCalled = [...traffic.components].some(
    ([name, { ports }]) =>
      ports.length > 0 &&
      followed.events.some(
        ({ entry }) => entry.from === name || (entry.request && entry.deliveries[0]?.component === name),
      ),
  );
  if (isCalled && !accepted)
    aboutEvents.push(
      'No write shows which events the API took on, so a fault there is inconclusive. Give lifecycle.accepted a command that prints their keys.',
    );
  const doubts = [
    ...aboutEvents,
    ...learnt.doubts,
    ...aboutSystem,
    ...(withoutStore.length > 0 ? [aboutAcks] : []),
  ];
  return {
    text: commentedYaml(scenario, comments, [
      heading,
      ...doubts.map((doubt) => `Look at this: ${withoutExamples(doubt)}`),
    ]),
    key: expressions?.key.value ?? null,
    ends: ends.map(({ component }) => component),
    doubts,
  };
}
