import { deserialize, serialize } from 'node:v8';
import { writeSettings } from '#dist/rabbitmq/model/queue-settings.js';
import { listingOf } from '#dist/tool/model/lifecycles/listing.js';
import { LiveLedger } from '#dist/tool/model/lifecycles/live-ledger.js';
import { rulesWith, Story } from './story.js';

export const history = { lifecycles: 100_000, ordinary: 10_000, ageMs: 7 * 86_400_000 };

export const newLiveLedger = (settings) =>
  new LiveLedger({ retentionMs: 30_000, maxOpen: 200_000, history, ...settings });

/** Fills `next` from a checkpoint of `before`. */
export function restoredFrom(before, next) {
  const copy = (value) => deserialize(serialize(value));
  next.restore(copy(before.save()));
  for (const piece of before.store.saveLifecycles(10)) next.store.restoreLifecycles(copy(piece));
  next.closed.restoreKept(copy([...before.closed.kept]));
  return next;
}

/** workload → billing → sink, watched by a Tool that knows the end. One event has already gone through. */
export class MonitoredShop {
  story = new Story();
  billing = this.story.start('billing', 'in');
  sink = this.story.start('sink', 'out');
  /** What the broker would say of a queue, where that is not "empty, with one consumer if a running process reads it". */
  queues = {};
  /** The processes that send no heartbeats for now. */
  stalled = new Set();
  nowMs = 0;
  #settings;
  #reported = new Map();
  #ended = new Set();

  constructor({ rules, ...settings } = {}) {
    const stated = rules === null ? undefined : rulesWith({ withinMs: 30_000, sources: null, ...rules });
    this.#settings = { leastSilenceMs: 3000, rules: stated, ...settings };
    this.tool = newLiveLedger(this.#settings);
    this.pass('first');
  }

  get #running() {
    return this.story.processes.filter((process) => !this.#ended.has(process));
  }

  pass(key) {
    this.sink.handle(this.billing.handle(this.story.emit(key), 'out'));
  }

  /** Billing acks the event and sends nothing yet. Returns the delivery. */
  hold(key) {
    return this.billing.take(this.story.emit(key)).does('acked', 'finished');
  }

  /** These processes die or freeze, and the Tool hears no more of them. */
  vanish(...processes) {
    for (const process of processes) this.#ended.add(process);
  }

  /** A process that had vanished is heard again. */
  wake(process) {
    this.#ended.delete(process);
  }

  /** Tells the Tool a queue's policy, as the stated definitions do. */
  statePolicy(queue, settings = {}) {
    this.story.workload.note({ kind: 'policyApplied', queue, detail: writeSettings(settings) });
  }

  /** What these processes have not reported yet never reaches the Tool. */
  loseObservations(processes = this.story.processes) {
    for (const process of processes) this.#reported.set(process, process.rows.length);
  }

  /** Reports what has happened, lets the time pass with heartbeats, and returns the counts of closed lifecycles. */
  until(timeMs) {
    for (const process of this.#running.filter((each) => !this.stalled.has(each))) {
      for (const batch of process.batches(1).slice(this.#reported.get(process)))
        this.tool.add({ ...batch, sentAtMs: this.nowMs }, this.nowMs);
      this.#reported.set(process, process.rows.length);
      if (process.ending) this.#ended.add(process);
    }
    while (this.nowMs < timeMs) this.#tick((this.nowMs += 1000));
    this.story.nowMs = this.nowMs;
    return this.tool.closed.counts.standing;
  }

  list(filter) {
    return listingOf(this.tool.closed, 1, { outcome: [], limit: 1000, ...filter });
  }

  /** Each kept lifecycle that is not a plain success, as `key: outcome from>to: cause`. */
  get findings() {
    const { items } = this.list({ outcome: ['lost', 'unknown', 'late', 'duplicated'] });
    return items.map(({ view: { key, outcome, from, to, cause, late } }) =>
      cause ? `${key}: ${outcome} ${from}>${to}: ${cause}` : `${key}: ${late ? 'late' : 'duplicated'}`,
    );
  }

  lookUp(key) {
    return this.tool.tracer(this.#running.map(({ id }) => id))(key)?.traced;
  }

  restartTool() {
    this.tool = restoredFrom(this.tool, newLiveLedger(this.#settings));
  }

  #consumersOf(queue) {
    const reads = ({ rows }) => rows.some((row) => row.kind === 'consuming' && row.queue === queue);
    return Number(this.#running.some(reads));
  }

  #tick(nowMs) {
    const alive = this.#running.map(({ id }) => id);
    for (const { id, rows, component, connections, adapterState } of this.#running.filter(
      (each) => !this.stalled.has(each),
    )) {
      const consumes = [
        ...new Set(rows.filter(({ kind }) => kind === 'consuming').map(({ queue }) => queue)),
      ];
      const count = (...kinds) => rows.filter(({ kind }) => kinds.includes(kind)).length;
      const received = count('received');
      const counts = { received, inFlight: received - count('acked', 'rejected', 'requeued', 'abandoned') };
      const state = JSON.stringify({ connections, '@adapter': adapterState });
      const components = [{ name: component, consumes, state, counts }];
      const adapter = connections === undefined ? 'probe' : 'proxy';
      this.tool.hear(
        { incarnation: id, adapter, intervalMs: 1000, observed: rows.length, components },
        nowMs,
      );
    }
    this.tool.sweep(alive, nowMs);
    const wanted = [
      ...this.tool.readings.wantedAt(nowMs),
      ...this.tool.queues.toWatch(alive, this.tool.topology),
    ];
    const queues = [...new Set(wanted)].map((name) => ({
      name,
      exists: true,
      depth: 0,
      consumers: this.#consumersOf(name),
      ...this.queues[name],
    }));
    if (queues.length > 0) this.tool.readings.take({ askedAtMs: nowMs, queues }, alive);
  }
}
