import { existsSync, writeFileSync } from 'node:fs';
import { dirname, join, parse, relative, resolve } from 'node:path';
import { InputError } from '../../base/errors.js';
import { expressionProblem } from '../../base/expressions/expression.js';
import { messageVariableTypes } from '../../base/messages/message-variables.js';
import { unwritable } from '../../base/files/text-file.js';
import { byText, closure, groupBy } from '../../base/sets.js';
import { loadScenario, parseScenario } from '../actions/load-scenario.js';
import type { Report } from '../recording/report.js';
import type { Session } from '../run/session.js';
import { samplesText } from '../workload/samples/samples.js';
import { draftScenario } from './draft-scenario.js';
import { applicationOf, type Inputs } from './inputs.js';
import type { Learnt } from './infer/learnt.js';
import { learn, type Watch } from './learn.js';
import { remoteRefusal, takeUsualPort } from './sources/commands.js';
import { assertNoSecretIn, assertNoValueIn } from './sources/secrets.js';
import { StartFailure } from './watch/start.js';
import { isTemporary } from './watch/traffic.js';
import { watchApplication } from './watch/watch.js';

export interface DiscoverOptions extends Inputs {
  out: string;
  key?: string | undefined;
  effects?: string | undefined;
  forMs: number | undefined;
  readyWithinMs: number;
}

/** One way that events took: through a queue or by HTTP to a component, or from a component to a store. */
export interface Link {
  from: string;
  through: string;
  to: string;
  events: number;
}

export interface Discovery {
  scenario: string;
  /** The file with the recorded events. Null if the application makes its own. */
  samples: string | null;
  /** Null if events are sent one at a time. */
  key: string | null;
  ends: string[];
  events: number;
  topology: Link[];
  doubts: string[];
  /** That of a run of the scenario. */
  report: Report;
}

const ownTrafficMs = 10_000;

function topologyOf({ followed: { events, targets } }: Learnt): Link[] {
  const ways = events.flatMap((event) =>
    event.messages.flatMap(({ from, queues, deliveries, request }) => {
      // A delay queue passes its messages on.
      const isPassedOn = deliveries.some(({ queue }) => !queues.includes(queue));
      const unread = (isPassedOn ? [] : queues).filter(
        (queue) => !deliveries.some((delivery) => delivery.queue === queue),
      );
      const through = (queue: string): string =>
        request ? `HTTP ${request.method}` : isTemporary(queue) ? 'a temporary queue' : `queue ${queue}`;
      return [
        ...deliveries.map(({ queue, component }) => ({
          from,
          through: through(queue),
          to: component,
          event,
        })),
        ...unread.map((queue) => ({ from, through: through(queue), to: 'nobody', event })),
      ];
    }),
  );
  const links = [
    ...[...groupBy(ways, ({ from, through, to }) => JSON.stringify([from, through, to])).values()].flatMap(
      (same) =>
        same.slice(0, 1).map(({ from, through, to }) => ({
          from,
          through,
          to,
          events: new Set(same.map(({ event }) => event)).size,
        })),
    ),
    ...targets.map(({ component, label, writes }) => ({
      from: component,
      through: 'writes',
      to: label,
      events: writes.size,
    })),
  ];
  // Senders come in the order in which events reach them. The order of two that get an event at once would vary.
  const next = (name: string): string[] =>
    links
      .filter(({ from }) => from === name)
      .map(({ to }) => to)
      .sort(byText);
  const order = [
    ...closure(
      events.map(({ entry }) => entry.from),
      next,
    ),
  ];
  const rank = ({ from }: Link): number => (order.includes(from) ? order.indexOf(from) : order.length);
  return links.sort(
    (a, b) => rank(a) - rank(b) || byText(a.from + a.through + a.to, b.from + b.through + b.to),
  );
}

function writeNew(path: string, text: string, mode?: number): void {
  try {
    writeFileSync(path, text, { flag: 'wx', ...(mode !== undefined && { mode }) });
  } catch (error) {
    throw unwritable(path, error);
  }
}

/**
 * Learns a scenario from an application at work, writes it, and runs it.
 *
 * It starts the application behind the proxies with no faults, and has the proxy log each message and each write. The key
 * is the value that differs between events and comes again from hop to hop. Where the keys went gives the ends and their
 * stores. For example, if `order-17` is in a message to `shipping` and then in a row of `shipments`, the scenario says
 * that each event must get to `shipping` and be stored there.
 */
export async function discover(
  session: Session,
  options: DiscoverOptions,
  say: (line: string) => void,
): Promise<Discovery> {
  const { out, readyWithinMs } = options;
  const samplesPath = join(dirname(out), `${parse(out).name}.samples.jsonl`);
  for (const path of [out, samplesPath].filter((each) => existsSync(each)))
    throw new InputError(
      `Cannot write ${path}: it is already there. Remove it, or name another file with --out.`,
    );
  if (!existsSync(dirname(out)))
    throw new InputError(`Cannot write ${out}: there is no folder ${dirname(out)}.`);
  const problem =
    options.key === undefined ? undefined : expressionProblem(options.key, messageVariableTypes);
  if (problem) throw new InputError(`--key: ${problem}`);
  const { draft, folder, drive, replay } = await applicationOf(options);
  const { [drive ?? '']: _drive, ...own } = draft.system.components;
  assertNoSecretIn([draft.system.setup, own, draft.system.dependencies, options.effects]);

  const forMs = options.forMs ?? (drive === undefined && !replay ? ownTrafficMs : undefined);
  const watch: Watch = async (plan) => {
    const traffic = await watchApplication(session, plan, say);
    if (traffic.remote.length === 0 || options.allowRemote) return traffic;
    throw remoteRefusal(traffic.remote);
  };
  say('Starting the application');
  const plan = {
    system: draft.system,
    folder,
    jobs: drive ? [drive] : [],
    drive,
    replay,
    forMs,
    readyWithinMs,
  };
  const learnt = await learn(watch, plan, options.key, say).catch(async (error: unknown) => {
    // A program may ignore the variables that the others obey.
    if (!(error instanceof StartFailure && error.mayWantUsualPort && (await takeUsualPort(draft))))
      throw error;
    say('A program could not reach the broker. Starting again, with the proxy on its usual port');
    return learn(watch, plan, options.key, say);
  });
  if (drive !== undefined && learnt.jobs.includes(drive)) assertNoSecretIn([options.drive]);
  const { text, ...found } = draftScenario(draft, learnt, {
    folder: relative(dirname(resolve(out)), folder) || undefined,
    samplesFile: relative(folder, samplesPath),
    effects: options.effects,
  });
  assertNoValueIn(text, parseScenario(text, out).fileVariables);
  if (learnt.samples) writeNew(samplesPath, samplesText(learnt.samples.samples), 0o600);
  writeNew(out, text);

  say(`Wrote ${out}. Running it with no faults`);
  const report = await session.run(await loadScenario(out));
  const samples = learnt.samples ? samplesPath : null;
  return {
    scenario: out,
    samples,
    ...found,
    events: learnt.followed.events.length,
    topology: topologyOf(learnt),
    report,
  };
}
