import { BatchSplitter } from '#dist/reporting/batch-splitter.js';
import { unpackBatch } from '#dist/schemas/batch.js';
import { batchIn } from '#dist/schemas/partition.js';
import { Metamodels } from '#dist/tool/model/metamodels/metamodels.js';
import { Systems } from '#dist/tool/model/systems.js';
import { history } from './live-ledger.js';
import { randomFrom } from './model-run.js';
import { at, rulesWith, Story } from './story.js';
import { scope } from './wire.js';

const noCounts = { sent: 0, received: 0, acked: 0, rejected: 0, requeued: 0, inFlight: 0 };

const heartbeatOf = ({ id, component, rows }) => ({
  ...scope,
  instance: id,
  incarnation: id,
  adapter: 'probe',
  host: 'host',
  pid: 1,
  intervalMs: 1000,
  observed: rows.length,
  shed: 0,
  components: [
    { name: component, consumes: [], state: '{}', counts: noCounts, constraints: [], buffers: [] },
  ],
});

/** The parts that a process sends to a Tool that follows one key in `oneIn`. */
export function partsOf(process, oneIn, batchSize) {
  const splitter = new BatchSplitter({ partitions: oneIn, followed: 1 });
  return process.batches(batchSize).flatMap((batch) => {
    for (const row of unpackBatch(batch)) splitter.add(row);
    return splitter.take(batch);
  });
}

/**
 * Gives the story to a Tool that follows one key in `oneIn`, and lets it count the lifecycles. Without `isSplit`, the
 * adapters send it every key. A process that `isUnheard` reports nothing. `prepare` gets the model before the traffic.
 */
export function monitored(story, { oneIn, isSplit = oneIn > 1, batchSize, rules, prepare }) {
  const own = { partition: 1, partitions: oneIn, followed: 1 };
  const systems = new Systems(
    { intervalMs: 1000, tolerance: 3, retentionMs: 60_000, leastSilenceMs: 0, maxOpen: 1000, history, own },
    { changed() {}, expired() {} },
    [{ ...scope, rules: rulesWith({ sources: null, ...rules, withinMs: 1000 }), constraints: [] }],
    new Metamodels(),
  );
  const model = systems.modelOf(scope, 0);
  prepare?.(model);
  const heard = story.processes.filter(({ isUnheard }) => !isUnheard);
  const arrivals = heard.flatMap((process) =>
    isSplit
      ? partsOf(process, oneIn, batchSize).map((part) => [batchIn(part), part])
      : process.batches(batchSize).map((batch) => [batch]),
  );
  for (const [batch, part] of arrivals) model.observe(batch, batch.sentAtMs, part);
  for (const afterMs of [10_000, 12_000, 14_000]) {
    const nowMs = story.nowMs + afterMs;
    for (const process of heard) if (!process.ending) model.beat(heartbeatOf(process), nowMs);
    systems.tick(nowMs);
  }
  return model;
}

/**
 * The kinds of stage. Each is given the `name` of its component, which reads the queue of that name, and returns how it
 * handles a message. What it returns from that goes on to the next stage.
 */
const stages = {
  relay:
    ({ process, to }) =>
    (message) => [process.handle(message, to)],

  /** Now and then it passes an event on together with an earlier one, which the probe takes for the same event. */
  pairs({ process, to, rarely, chance }) {
    const handlers = [];
    const finish = (delivery) => [delivery.send(to), delivery.does('acked', 'finished')][0];
    return (message) => {
      const delivery = process.take(message);
      const waiting = handlers.splice(0);
      if (!rarely()) return [delivery, ...waiting].map(finish);
      const first = delivery.send(to);
      if (chance(0.5)) handlers.push(delivery);
      else waiting.push(delivery);
      return [first, ...waiting.map(finish)];
    };
  },

  timer:
    ({ process, to, rarely }) =>
    (message) =>
      rarely()
        ? [process.handle(message)].map(() => process.send(to, message.keys))
        : [process.handle(message, to)],

  /** It names the causes of each batch, as with `causedBy`. */
  batches({ process, to, rarely }) {
    const held = [];
    return (message) => {
      held.push({ keys: message.keys, subject: process.rows.length });
      process.handle(message);
      if (rarely()) return [];
      const parents = held.splice(0);
      return [process.send(to, [...new Set(parents.flatMap(({ keys }) => keys))], { parents })];
    };
  },

  /** It sends a few events by way of a side worker, which has not got to all of them. */
  router({ story, process, name, to, rarely, chance }) {
    const side = story.start(`${name} side`, `${name} side`);
    return (message) => {
      if (!rarely()) return [process.handle(message, to)];
      const aside = process.handle(message, `${name} side`);
      return chance(0.5) ? [side.handle(aside, to)] : [];
    };
  },

  /** It sends each event down two branches to a join. The left one often filters the event, or is still at work on it. */
  fork({ story, process, name, to, rules, rarely, pick }) {
    const [left, right, ...joins] = ['left', 'right', 'join', 'join'].map((role) =>
      story.start(`${name} ${role}`, `${name} ${role}`),
    );
    const [isMostlyWhole, doesFilter] = [pick(true, false), pick(true, false)];
    if (doesFilter) rules.mayEndAt.push(at(left.component));
    return (message) => {
      const delivery = process.take(message);
      const isWhole = rarely() !== isMostlyWhole;
      pick(...joins).handle(right.handle(delivery.send(right.component), `${name} join`));
      if (!isWhole && !doesFilter) return [];
      const toLeft = delivery.send(left.component);
      delivery.does('acked', 'finished');
      return isWhole ? [pick(...joins).handle(left.handle(toLeft, `${name} join`), to)] : left.handle(toLeft);
    };
  },

  /** A second instance takes a few events, and its adapter can't reach the Tool. */
  cutOff({ story, process, name, to, rarely }) {
    const other = Object.assign(story.start(name, name), { isUnheard: true });
    return (message) => [(rarely() ? other : process).handle(message, to)];
  },
};

/** A pipeline of random stages, in which what tells a held event from a lost one happens only to a few keys. */
export function sampledRun(seed) {
  const { chance, below } = randomFrom(seed);
  const pick = (...options) => options[below(options.length)];
  const story = new Story();
  const rules = { mayEndAt: [] };
  const odds = pick(0.02, 0.05, 0.2);
  const rarely = () => chance(odds);
  const names = [...['a', 'b', 'c'].slice(below(3)), 'sink'];
  const steps = names.slice(0, -1).map((name, index) => {
    const process = story.start(name, name);
    const kind = pick(...Object.keys(stages));
    if (chance(0.15)) rules.mayEndAt.push(at(name));
    for (let route = 0, routes = pick(0, 0, 0, 70); route < routes; route++) process.send(`log ${route}`, []);
    const handle = stages[kind]({ story, process, name, to: names[index + 1], rules, rarely, chance, pick });
    return { kind, handle: (message) => (chance(0.1) ? process.handle(message) : handle(message)) };
  });
  const sink = story.start('sink', 'sink');
  const keys = Array.from({ length: 40 }, (_, index) => `${seed}-${index}`);
  for (const key of keys) {
    const arrived = steps.reduce(
      (messages, { handle }) => messages.flatMap(handle),
      [story.emit(key, names[0])],
    );
    for (const message of arrived) sink.handle(message);
  }
  for (const process of story.processes) if (chance(0.15)) process.ending = pick('clean', 'killed');
  const name = steps.map(({ kind }) => kind).join(', ');
  return { story, keys, rules, name, batchSize: pick(1, 7, 1000), oneIn: pick(2, 5, 10) };
}
