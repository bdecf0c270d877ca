import { join } from 'node:path';
import { stringify } from 'yaml';
import { nowMs, sleep, until } from '../../../base/clock.js';
import { InputError } from '../../../base/errors.js';
import { writeTextFile } from '../../../base/files/text-file.js';
import { counted } from '../../../base/text.js';
import { workloadComponent } from '../../../schemas/routing.js';
import { parseScenario, type RunnableScenario } from '../../actions/load-scenario.js';
import type { Session } from '../../run/session.js';
import { openEmitter } from '../../run/traffic.js';
import { workloadSection } from '../../scenario/workload-section.js';
import type { Testbed } from '../../testbed/testbed.js';
import { encodeBodies } from '../../workload/encoding.js';
import { type Sample, samplesText } from '../../workload/samples/samples.js';
import { checkDestinations } from '../../run/preflight.js';
import type { SystemDraft } from '../sources/system-draft.js';
import { type RecordedRequest, RequestRecorder } from './request-recorder.js';
import { assertNoneDied, startServices } from './start.js';
import type { SeenMessage, Traffic } from './traffic.js';
import { Watcher } from './watcher.js';

/** Samples for `discover` to send. `workload` has the other keys of a scenario's workload. */
export interface Replay {
  samples: readonly Sample[];
  workload: { to: object; count: number; fresh: string[]; oneAtATime?: boolean };
  /** If the samples go one at a time, the components that were seen to write to a store before. */
  writers?: readonly string[];
}

export interface WatchPlan {
  system: SystemDraft['system'];
  /** Where its commands run. */
  folder: string;
  /** The components that make the traffic. They start when the others are ready. */
  jobs: readonly string[];
  /** The one of the jobs that `--drive` named. Its HTTP requests are recorded. */
  drive: string | undefined;
  replay: Replay | undefined;
  /** How long to watch traffic that does not end by itself. */
  forMs: number | undefined;
  readyWithinMs: number;
}

const longestJobMs = 300_000;
const quiet = {
  atEndMs: 2000,
  ifMoreIsDueMs: 10_000,
  betweenEventsMs: 200,
  beforeWriteMs: 2000,
  ofStuckJobMs: 15_000,
  timeoutMs: 60_000,
};
const replayRate = 50;

/** Every component is a job here, so that none is started for us, and none has to be ready in a way that we don't know yet. */
function scenarioToWatch({ system, folder, replay }: WatchPlan, temporaryFolder: string): RunnableScenario {
  const components = Object.entries(system.components).map(
    ([name, spec]) => [name, { ...spec, job: true }] as const,
  );
  const stated = {
    system: { ...system, components: Object.fromEntries(components) },
    lifecycle: { endsAt: components[0]?.[0] },
  };
  const scenario = parseScenario(stringify(stated), join(folder, 'the scenario so far'));
  if (!replay) return scenario;
  const samples = join(temporaryFolder, 'samples.jsonl');
  writeTextFile(samples, samplesText(replay.samples));
  return { ...scenario, workload: workloadSection.parse({ ...replay.workload, samples, oneAtATime: false }) };
}

async function sendSamples(
  testbed: Testbed,
  watcher: Watcher,
  { workload: { oneAtATime }, writers = [] }: Replay,
): Promise<void> {
  const { scenario, workload, monitor, signal } = testbed;
  if (scenario.workload?.to.http === undefined) {
    await checkDestinations(testbed);
    encodeBodies(workload.events, [], monitor.ledger.topology);
  }
  const emitter = await openEmitter(testbed);
  const awaitQuiet = (): Promise<boolean> => watcher.awaitQuiet(quiet.betweenEventsMs, quiet.timeoutMs / 4);
  const hasWritten = (): boolean => !watcher.awaitsWrite(writers, quiet.beforeWriteMs);
  /** A component that acks first may write much later, and that must not be taken for the next event's work. */
  async function isAtRest(): Promise<boolean> {
    if (!(await awaitQuiet())) return false;
    if (hasWritten()) return true;
    await until(hasWritten, { timeoutMs: quiet.beforeWriteMs, everyMs: 50, signal });
    return awaitQuiet();
  }
  if (oneAtATime)
    emitter.awaitTurn = async () =>
      (await isAtRest()) ? undefined : 'the application never came to rest after an event';
  const shortfall = await emitter.emit(workload.events, replayRate, signal);
  if (shortfall !== undefined) throw new InputError(shortfall);
}

/** A request counts as a message that is delivered to the component which listens on its port. */
function asMessages(
  requests: readonly RecordedRequest[],
  from: string,
  { components }: Traffic,
): SeenMessage[] {
  return requests.flatMap(({ atMs, method, url, headers, content }) => {
    const [component] = [...components].find(([, { ports }]) => ports.includes(Number(url.port || 80))) ?? [];
    if (component === undefined) return [];
    const message: SeenMessage = {
      from,
      atMs,
      exchange: '',
      routingKey: '',
      content,
      properties: { headers },
      queues: [],
      deliveries: [],
      request: { method, url },
    };
    message.deliveries.push({ message, component, queue: '', atMs, answer: { kind: 'acked', atMs } });
    return message;
  });
}

async function watchOn(
  testbed: Testbed,
  plan: WatchPlan,
  recorder: RequestRecorder,
  say: (line: string) => void,
): Promise<Traffic> {
  const { system, scenario, workload, signal } = testbed;
  const { replay, forMs } = plan;
  const watcher = new Watcher(testbed);
  const workers = system.fleet.workers.filter(({ state }) => state !== 'spare');
  const jobs = workers.filter(({ name }) => plan.jobs.includes(name));
  const services = workers.filter((worker) => !jobs.includes(worker));
  await startServices(services, watcher, plan.readyWithinMs, signal);
  await testbed.topologySync.share();

  const isDriven = jobs.length > 0 || replay !== undefined;
  const startMs = nowMs();
  if (isDriven) watcher.beginTraffic();
  const ports = services.flatMap(({ name }) => watcher.of(name).ports);
  const throughRecorder = await recorder.start();
  const ownUrls = Object.values(scenario.system.dependencies).flatMap(({ protocol, url, env }) =>
    protocol === 'http' ? env.map((name) => [name, url]) : [],
  );
  for (const job of jobs) {
    if (job.name === plan.drive && ports.length > 0)
      Object.assign(job.spec.env, Object.fromEntries(ownUrls), throughRecorder(ports));
    job.start();
  }
  say(replay ? `Sending ${counted(workload.events.length, 'sample')}` : 'Watching the traffic');
  if (replay) await sendSamples(testbed, watcher, replay);
  const producers = isDriven
    ? jobs
    : services.filter(({ name }) => watcher.of(name).queues.length + watcher.of(name).ports.length === 0);
  const isOver = (): boolean => {
    assertNoneDied(workers, watcher, 'while it was watched');
    // A script that leaves its connection open never exits.
    const isStuck = forMs === undefined && watcher.silenceMs > quiet.ofStuckJobMs;
    return (
      watcher.isFull ||
      isStuck ||
      ((isDriven || producers.length > 0) && producers.every(({ state }) => state === 'over'))
    );
  };
  await until(isOver, { timeoutMs: forMs ?? longestJobMs, everyMs: 100, signal });
  const cutoffMs = nowMs();
  await watcher.refresh();
  // A relay that empties an outbox looks like a producer too, so a service gets a moment to pass on what it has.
  if (!isDriven) await sleep(quiet.atEndMs, signal);
  await Promise.all(producers.filter(({ isRunning }) => isRunning).map((worker) => worker.stop()));
  // A consumer that also makes traffic never comes to rest.
  await watcher.awaitQuiet(quiet.atEndMs, isDriven || producers.length > 0 ? quiet.timeoutMs : quiet.atEndMs);
  // A component may still be holding its events, for a slow step or for a batch.
  if (watcher.awaitsMore) await watcher.awaitQuiet(quiet.ifMoreIsDueMs, 2 * quiet.ifMoreIsDueMs);
  assertNoneDied(workers, watcher, 'while it was watched');

  const traffic = await watcher.traffic(startMs, cutoffMs);
  const sent = traffic.messages.filter(({ from }) => from === workloadComponent);
  // The run's own requests do not pass the recorder. Each event is sent once, and in turn.
  const ownRequests = workload.events.flatMap(({ url, method = 'POST', content, properties }, index) =>
    url
      ? {
          atMs: sent[index]?.atMs ?? 0,
          method,
          url: new URL(url),
          content,
          headers: { 'content-type': properties.contentType, ...properties.headers },
        }
      : [],
  );
  const messages = [
    ...traffic.messages.filter(({ from }) => ownRequests.length === 0 || from !== workloadComponent),
    ...asMessages(ownRequests, workloadComponent, traffic),
    ...asMessages(recorder.requests, plan.drive ?? '', traffic),
  ];
  return {
    ...traffic,
    messages: messages.sort((a, b) => a.atMs - b.atMs),
    refusedRequests: recorder.failures,
  };
}

/** Starts the application behind the proxies, with no faults, and returns what it does with the traffic. */
export async function watchApplication(
  session: Session,
  plan: WatchPlan,
  say: (line: string) => void,
): Promise<Traffic> {
  const recorder = new RequestRecorder();
  try {
    const scenario = scenarioToWatch(plan, session.temporaryFolder());
    return await session.unrecorded(scenario, 'discovering', ({ testbed }) =>
      watchOn(testbed, plan, recorder, say),
    );
  } finally {
    recorder.stop();
  }
}
