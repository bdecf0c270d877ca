import { nowMs } from '../../base/clock.js';
import { ViolationTracker } from '../../constraints/violations.js';
import type { Sample } from '../../constraints/variables.js';
import { counted } from '../../base/text.js';
import { hopName } from '../analysis/diagnosis/hop-name.js';
import { DependencyMeter } from '../analysis/measures/dependencies.js';
import { ChannelMeter } from '../analysis/measures/channels.js';
import { constraintName } from '../render/checks.js';
import type { ChannelReport, DependencyReport } from '../recording/report.js';
import type { ActiveRun } from '../run/run-observer.js';
import { Timeline } from './timeline.js';
import { AnnouncedLosses } from './announced-losses.js';
import { FaultStates, labelOf } from './fault-states.js';
import { LossBook, type Losses } from './loss-book.js';
import { graphOf, Series, situationLabel } from '../render/pictures.js';
import type { BrokerNodeView, GraphView, LiveView, NodeView, Point } from '../render/views.js';

type Instance = NodeView['instances'][number] & { components: string[] };

const maxPoints = 1800;
/** A rate is averaged over this many points of the chart, which are a second apart. */
const ratePoints = 3;
const departedShownMs = 15_000;

/** Gathers what the console's live page shows of one running system: its graph, charts, timeline, losses and faults. */
export class Live {
  readonly activeRun: ActiveRun;
  readonly startMs = nowMs();
  readonly timeline = new Timeline();
  readonly faults: FaultStates;
  /** What the console has seen for itself. `book` is what it shows. */
  readonly ownLosses: LossBook;
  sample: Sample | undefined;
  readonly #announcedLosses: AnnouncedLosses | undefined;
  readonly #series = new Series(this.startMs, 1000);
  readonly #points: Point[] = [];
  readonly #channels = new ChannelMeter();
  readonly #dependencies = new DependencyMeter();
  readonly #history: { sample: Sample; channels: ChannelReport[]; dependencies: DependencyReport[] }[] = [];
  /** For each fault, how many of its starts are in the timeline with their end. */
  readonly #windowsShown = new Map<string, number>();
  readonly #instances = new Map<string, Instance & { seenAtMs: number }>();
  readonly #trackers: ViolationTracker[];

  constructor(activeRun: ActiveRun) {
    const { testbed, sampler } = activeRun;
    this.activeRun = activeRun;
    this.ownLosses = new LossBook(activeRun.watch);
    this.faults = new FaultStates(activeRun);
    // A scenario always has ends, so without any the console is only listening to a system that a Tool may monitor.
    if (testbed.rules.endsAt.length === 0) this.#announcedLosses = new AnnouncedLosses(testbed);
    this.#trackers = testbed.constraints.map((constraint) => new ViolationTracker(constraint));
    testbed.monitor.on('observations', (rows, { incarnation }) => {
      for (const row of rows) {
        this.#channels.take(row);
        this.#dependencies.take(row, incarnation);
        this.faults.take(row);
      }
    });
    testbed.monitor.on('violation', ({ component, element, expression }, isOver) =>
      this.#violation(constraintName(component ?? element, expression), !isOver, nowMs()),
    );
    testbed.monitor.on('situation', (news) => {
      const atMs = nowMs() - this.startMs;
      if (news.phase !== 'end') this.timeline.begin('situation', news.id, situationLabel(news), atMs);
      if (news.phase !== 'begin') this.timeline.end('situation', news.id, atMs);
    });
    sampler.on('sample', (sample) => this.#take(sample));
  }

  get book(): Losses {
    return this.#announcedLosses?.isLive ? this.#announcedLosses : this.ownLosses;
  }

  get counts(): LiveView['counts'] {
    return this.book.counts;
  }

  view(since: { pointMs: number; log: number }): Omit<LiveView, 'canSave'> {
    return {
      startMs: this.startMs,
      nowMs: nowMs() - this.startMs,
      hasBroker: this.activeRun.testbed.connection.isUp,
      counts: this.counts,
      graph: this.#graph(),
      points: this.#points.filter(({ atMs }) => atMs > since.pointMs),
      log: this.timeline.log.filter(({ number }) => number > since.log),
      marks: this.timeline.marks,
      brokerNodes: this.#brokerNodes(),
      faults: this.faults.views,
    };
  }

  #take(sample: Sample): void {
    const { timeMs } = (this.sample = sample);
    this.#followFaults();
    this.#followInstances(timeMs);
    for (const tracker of this.#trackers) {
      tracker.take(sample);
      const { current, constraint } = tracker;
      this.#violation(
        constraintName(constraint.component, constraint.expression),
        current !== undefined,
        current?.fromMs ?? timeMs,
      );
    }
    const point = this.#series.take(sample);
    if (!point) return;
    if (this.#points.push(point) > maxPoints) this.#points.shift();
    if (
      this.#history.push({
        sample,
        channels: this.#channels.report,
        dependencies: this.#dependencies.report,
      }) >
      ratePoints + 1
    )
      this.#history.shift();
    if (this.book !== this.ownLosses) this.ownLosses.takeNewLosses();
    const places = this.book
      .takeNewLosses()
      .map(({ from, to, cause }) => `${from === to ? 'in' : 'on'} ${hopName(from, to)}: ${cause}`);
    for (const place of new Set(places))
      this.timeline.say(
        'loss',
        `${counted(places.filter((other) => other === place).length, 'event')} lost ${place}`,
        point.atMs,
      );
  }

  #violation(label: string, isViolated: boolean, atMs: number): void {
    if (isViolated) this.timeline.begin('violation', label, label, atMs - this.startMs);
    else this.timeline.end('violation', label, atMs - this.startMs);
  }

  #followFaults(): void {
    for (const record of this.activeRun.injector.records) {
      for (const window of record.windows.slice(this.#windowsShown.get(record.id) ?? 0)) {
        const toMs = window.toMs ?? this.faults.endOf(record) ?? null;
        this.timeline.begin('fault', record.id, labelOf(record), window.fromMs - this.startMs);
        if (toMs === null) break;
        this.timeline.end('fault', record.id, toMs - this.startMs);
        this.#windowsShown.set(record.id, (this.#windowsShown.get(record.id) ?? 0) + 1);
      }
    }
  }

  #instancesNow(): Instance[] {
    const { fleet, alive, isAttached } = this.activeRun.testbed.system;
    if (isAttached)
      return alive.map(({ instance, components }) => ({
        name: instance,
        state: 'up',
        components: components.map(({ name }) => name),
      }));
    return fleet.workers
      .filter(({ state }) => state !== 'spare' && state !== 'new')
      .map(({ instance, name, spec, state, isPaused }) => ({
        name: instance,
        components:
          spec.hosts.length > 0 && !this.sample?.components[name]?.received
            ? spec.hosts
            : [name, ...spec.hosts],
        state: isPaused ? 'paused' : state === 'ready' ? 'up' : state === 'starting' ? state : 'down',
      }));
  }

  #followInstances(timeMs: number): void {
    const now = new Map(this.#instancesNow().map((instance) => [instance.name, instance]));
    const words = { up: 'is up', starting: 'is starting', paused: 'is paused', down: 'has left' };
    for (const name of new Set([...this.#instances.keys(), ...now.keys()])) {
      const [before, current] = [this.#instances.get(name), now.get(name)];
      const after = current
        ? { ...current, seenAtMs: timeMs }
        : before && { ...before, state: 'down' as const };
      if (!after || timeMs - after.seenAtMs > departedShownMs) this.#instances.delete(name);
      else this.#instances.set(name, after);
      if (after && after.state !== before?.state && (before || timeMs - this.startMs > 2000))
        this.timeline.say('instance', `${name} ${words[after.state]}`, timeMs - this.startMs);
    }
  }

  #graph(): GraphView {
    const [first, last] = [this.#history[0], this.#history.at(-1)];
    const seconds = first && last ? (last.sample.timeMs - first.sample.timeMs) / 1000 : 0;
    const rate = (now = 0, before = 0): number =>
      seconds > 0 ? Math.max(0, Math.round(((now - before) * 10) / seconds) / 10) : 0;
    const nameOf = ({ from, to, queue }: ChannelReport): string => JSON.stringify([from, to, queue]);
    const [earlier, later] = [first, last].map(
      (each) => new Map(each?.channels.map((channel) => [nameOf(channel), channel.delivered])),
    );
    const instances = [...this.#instances.values()];
    const violated = this.timeline.open('violation');
    const nodes = Object.entries(this.sample?.components ?? {}).map(
      ([name, { latency, queueDepth, received }]) => {
        const count = received > 0 ? 'received' : 'sent';
        return {
          name,
          instances: instances
            .filter(({ components }) => components.includes(name))
            .map((each) => ({ name: each.name, state: each.state })),
          traffic: rate(last?.sample.components[name]?.[count], first?.sample.components[name]?.[count]),
          latencyMs: latency?.mean ?? null,
          queueDepth,
          violations: violated
            .filter(({ label }) => label.startsWith(`${name}: `))
            .map(({ label }) => label.slice(name.length + 2)),
        };
      },
    );
    const { system } = this.activeRun.testbed.scenario;
    // A process that hosts components is no component itself.
    const isShown = ({ name, instances: own }: (typeof nodes)[number]): boolean =>
      own.length > 0 || !system.components[name]?.hosts.length;
    return graphOf({
      isLive: true,
      nodes: nodes.filter(isShown),
      edges: this.#channels.report.map((channel) => {
        const { from, to, queue, exchange } = channel;
        return {
          from,
          to,
          queue,
          exchange,
          traffic: rate(later?.get(nameOf(channel)), earlier?.get(nameOf(channel))),
          depth: this.sample?.queues[queue]?.depth ?? null,
        };
      }),
      dependencies: (last?.dependencies ?? []).map(({ component, dependency, calls }) => {
        const before = first?.dependencies.find(
          (each) => each.component === component && each.dependency === dependency,
        );
        return { component, dependency, traffic: rate(calls, before?.calls) };
      }),
      losses: this.book.losses,
      faults: this.activeRun.injector.records
        .filter((record) => this.faults.endOf(record) === null)
        .map(({ kind, components, dependency }) => ({ ...components, kind, dependency })),
    });
  }

  #brokerNodes(): BrokerNodeView[] {
    const { nodes } = this.activeRun.testbed.broker;
    if (!nodes) return [];
    const { failures, leaders } = nodes.watch;
    return nodes.numbers.map((node) => ({
      node,
      failure: failures.find((failure) => failure.node === node)?.how ?? null,
      queues: [...leaders].flatMap(([queue, [leader]]) => (leader === node ? queue : [])).sort(),
    }));
  }
}
