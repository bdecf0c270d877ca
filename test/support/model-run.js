import { draw } from '#dist/base/draw.js';
import { Story } from './story.js';

const shapes = [
  { first: ['sink'], sink: [] },
  { first: ['middle'], middle: ['sink'], sink: [] },
  { first: ['left', 'right'], left: ['join'], right: ['join'], join: ['sink'], sink: [] },
];

export function randomFrom(seed) {
  let calls = 0;
  const next = () => draw(String(seed), String(calls++));
  return { chance: (odds) => next() < odds, below: (limit) => Math.floor(next() * limit), next };
}

/**
 * Plays a small pipeline on a toy broker, one step at a time in a random order, with kills and drops. It keeps
 * its own account of what the sink stored and who got what, which owes nothing to the ledger.
 */
export function modelRun(seed) {
  const random = randomFrom(seed);
  const shape = shapes[random.below(shapes.length)];
  const story = new Story();
  const queues = Object.fromEntries(Object.keys(shape).map((name) => [name, []]));
  const truth = { stored: new Set(), entered: new Set(), sinkDied: false };

  const boot = (worker) =>
    Object.assign(worker, {
      process: story.start(worker.name).consumes(worker.name, worker.ack === 'auto' ? ['autoAck'] : []),
      jobs: [],
      socket: [],
      unacked: new Set(),
      halves: new Map(),
    });
  const workers = Object.keys(shape).map((name) =>
    boot({ name, ack: ['late', 'early', 'auto'][random.below(3)] }),
  );

  function take(worker) {
    const { name, ack, process, socket, unacked, halves } = worker;
    const message = queues[name].shift();
    const [key] = message.keys;
    if (random.chance(0.04)) return process.miss(message);
    const flags = [...(message.redelivered ? ['redelivered'] : []), ...(ack === 'auto' ? ['autoAck'] : [])];
    const delivery = Object.assign(process.take(message, { flags }), { waited: random.chance(0.5) });
    truth.entered.add(key);
    if (ack !== 'auto') unacked.add(message);
    const settle = () => {
      delivery.does('acked');
      socket.push(() => unacked.delete(message));
    };
    if (name === 'join') halves.set(key, new Set(halves.get(key)).add(message.sender.component));
    const outputs = name === 'join' && halves.get(key).size < 2 ? [] : shape[name];
    const sends = outputs.map((queue) => () => {
      const sent = delivery.send(queue);
      socket.push(() => queues[queue].push(sent));
    });
    const store = () => name === 'sink' && truth.stored.add(key);
    const finish = () => delivery.does('finished');
    // An auto-ack handler that didn't wait for anything may have only put its work aside.
    const work = ack === 'auto' && !delivery.waited ? [...sends, finish, store] : [store, ...sends, finish];
    worker.jobs.push({ early: [settle, ...work], late: [store, ...sends, settle, finish], auto: work }[ack]);
    return undefined;
  }

  function kill(worker) {
    worker.process.ending = 'killed';
    truth.sinkDied ||= worker.name === 'sink';
    queues[worker.name].unshift(...[...worker.unacked].map((message) => ({ ...message, redelivered: true })));
    if (worker.ack === 'auto') queues[worker.name].splice(0, random.below(2));
    if (random.chance(0.9)) boot(worker);
  }

  const keys = Array.from({ length: 8 }, (_, index) => `k${index}`);
  const unsent = [...keys];
  for (;;) {
    const alive = workers.filter((worker) => !worker.process.ending);
    const moves = [
      ...(unsent.length > 0 ? [() => queues.first.push(story.emit(unsent.shift(), 'first'))] : []),
      ...alive.filter(({ name }) => queues[name].length > 0).map((worker) => () => take(worker)),
      ...alive
        .flatMap(({ jobs, socket }) => [...jobs, socket])
        .filter((steps) => steps.length > 0)
        .map((steps) => () => steps.shift()()),
    ];
    if (moves.length === 0) break;
    if (alive.length > 0 && random.chance(0.015)) kill(alive[random.below(alive.length)]);
    else moves[random.below(moves.length)]();
  }
  const depths = Object.fromEntries(
    Object.entries(queues).map(([name, messages]) => [name, { depth: messages.length }]),
  );
  return { story, keys, truth, queues: depths };
}

/** The run's batches as a bad network would bring them, from processes whose clocks are up to an hour apart. */
export function arrivalsOf(story, random, withheld = 0) {
  const arrivals = story.processes.flatMap((process) => {
    const skewMs = random.chance(0.7) ? (random.below(7200) - 3600) * 1000 : 0;
    const batches = [1 + random.below(5), 1 + random.below(5)]
      .slice(random.below(2))
      .flatMap((size) => process.batches(size));
    return batches
      .filter(() => process === story.workload || !random.chance(withheld))
      .flatMap((batch) => Array.from({ length: 1 + random.below(2) }, () => batch))
      .map((batch) => [
        { ...batch, baseMs: batch.baseMs + skewMs, sentAtMs: batch.sentAtMs + skewMs },
        batch.sentAtMs + random.below(20),
      ]);
  });
  return arrivals
    .map((arrival) => [random.next(), arrival])
    .sort(([a], [b]) => a - b)
    .map(([, arrival]) => arrival);
}
