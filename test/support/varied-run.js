import { Flag } from '#dist/schemas/observation.js';
import { randomFrom } from './model-run.js';
import { at, rulesWith, Story } from './story.js';

/** Each component reads the queue of its name, and sends to these. Nobody reads `audit` or `errors`. */
const pipelines = [
  { first: ['sink'], sink: [] },
  { first: ['middle', 'audit'], middle: ['sink'], sink: [] },
  { first: ['left', 'right'], left: ['join'], right: ['join'], join: ['sink'], sink: [] },
  { first: ['sink'], sink: ['audit'] },
  { first: ['sink', 'books'], books: [], sink: ['audit'] },
];

const oddFlags = ['redelivered', 'invalid', 'unchecked', 'tampered', 'deadLettered', 'stale', 'autoAck'];

/**
 * Events that nearly all go one way, which the seed picks. Now and then one differs from the rest in a single detail:
 * a flag, a body, a parent, the order of two steps, a missing or an extra step, a break, or the bindings of its time.
 *
 * `lossesOf` gives the generator's own account of a key, which owes nothing to the ledger. It lists the messages that were
 * dropped or whose handler threw, if the event was sent once and the receiver had no other go at the same body.
 */
export function variedRun(seed, count) {
  // Park and Miller's generator. `randomFrom` takes a hash for each number, and this needs hundreds for each event.
  let state = 1 + randomFrom(seed).below(2 ** 31 - 2);
  const next = () => (state = (state * 48_271) % (2 ** 31 - 1)) / 2 ** 31;
  const [chance, below] = [(odds) => next() < odds, (limit) => Math.floor(next() * limit)];
  const pick = (...options) => options[below(options.length)];
  const odds = pick(0.003, 0.01, 0.02);
  const odd = () => chance(odds);
  const pipeline = pick(...pipelines);
  const story = new Story();
  const workers = new Map(
    Object.keys(pipeline).map((name) => [
      name,
      {
        processes: Array.from({ length: chance(0.15) ? 2 : 1 }, () => story.start(name, name)),
        flags: pick([], [], ['wire'], ['autoAck'], ['wire', 'autoAck']),
        acksFirst: chance(0.3),
        parts: chance(0.15) ? 2 : 1,
        keepsBody: chance(0.3),
        confirms: chance(0.5),
      },
    ]),
  );
  const bind = (kind, queue, routingKey = queue) =>
    story.workload.note({ kind, exchange: 'shop', queue, routingKey });
  story.workload.note({ kind: 'exchangeDeclared', exchange: 'shop', detail: 'direct' });
  for (const queue of [...workers.keys(), 'audit', 'errors']) bind('queueBound', queue);
  let bodies = 0;
  let bindingChanges = 0;
  /** Each time that a message was handed to a worker, with the loss if that went wrong. */
  const attempts = [];
  const sentTwice = new Set();

  function send(process, delivery, queue, { confirms, keepsBody, flags }, digest) {
    const sent = delivery.send(odd() ? 'errors' : queue, {
      exchange: 'shop',
      digest: keepsBody === odd() ? ++bodies : digest,
      flags: [...flags.filter((flag) => flag === 'wire'), ...(confirms ? ['confirming'] : [])],
      ...(odd() && { parents: pick([], [{ subject: 0 }], [process.rows.at(-1), process.rows.at(-2)]) }),
    });
    if (confirms && !odd()) process.follow(sent.row, odd() ? pick('refused', 'returned') : 'confirmed');
    return sent;
  }

  function handle(message, seen) {
    const { queue, row } = message;
    const worker = workers.get(queue);
    const process = pick(...worker.processes);
    const attempt = { key: message.keys[0], from: message.sender.component, queue, digest: row.digest };
    attempts.push(attempt);
    if (odd()) {
      attempt.loss = { from: attempt.from, to: queue, cause: 'drop' };
      process.miss(message);
      return [];
    }
    if (odd()) story.nowMs += 20_000;
    const delivery = process.take(message, {
      exchange: row.exchange,
      digest: row.digest,
      flags: [...worker.flags, ...(odd() ? [pick(...oddFlags)] : [])],
      matches: odd() ? 0 : 1,
      undecided: odd() ? 1 : 0,
      ...(odd() && { originNumber: row.subject + 1 }),
    });
    delivery.waited = odd();
    // If this observation is lost, the handler has a gap in the middle.
    if (queue === 'sink') process.note({ kind: 'queueDeclared', queue });
    const settle = () =>
      delivery.does(...(odd() ? pick([], ['rejected'], ['requeued'], ['abandoned']) : ['acked']));
    function finish() {
      const steps = odd() ? pick([], ['threw']) : ['finished'];
      if (steps.includes('threw')) attempt.loss = { from: queue, to: queue, cause: 'handler error' };
      delivery.does(...steps);
    }
    const acksFirst = worker.acksFirst !== odd();
    if (acksFirst) [settle, finish].forEach((step) => step());
    const isWaiting = queue === 'join' && seen.add(message.sender.component).size < 2;
    const sent = (isWaiting ? [] : pipeline[queue]).flatMap((to) =>
      Array.from({ length: worker.parts + (odd() ? pick(-1, 1) : 0) }, () =>
        send(process, delivery, to, worker, row.digest),
      ),
    );
    if (!acksFirst) [settle, finish].forEach((step) => step());
    if (chance((queue === 'sink' ? 0.5 : 0.05) / count))
      process.note({ kind: 'severed', flags: pick(0, Flag.hungUp) });
    return sent;
  }

  function lossesOf(key) {
    const own = sentTwice.has(key) ? [] : attempts.filter((attempt) => attempt.key === key);
    const wasMadeUp = ({ from, queue, digest }) =>
      own.some(
        (other) => !other.loss && other.from === from && other.queue === queue && other.digest === digest,
      );
    return own.filter((attempt) => !wasMadeUp(attempt)).map(({ loss }) => loss);
  }

  const keys = Array.from({ length: count }, (_, index) => `k${index}`);
  for (const key of keys) {
    if (chance(1 / count)) bind(bindingChanges++ % 2 ? 'queueUnbound' : 'queueBound', 'errors', 'audit');
    story.nowMs += below(2000);
    const [messages, seen] = [[story.emit(key, 'first')], new Set()];
    if (odd()) {
      sentTwice.add(key);
      messages.push(story.emit(key, 'first'));
    }
    for (const message of messages) {
      const times = workers.has(message.queue) ? (odd() ? pick(0, 2) : 1) : 0;
      for (let time = 0; time < times; time++) messages.push(...handle(message, seen));
    }
  }

  for (const process of story.processes) if (chance(0.2)) process.ending = pick('clean', 'killed');
  const [size, lossOdds] = [pick(1, 50, 50), pick(0, odds)];
  const arrivals = story.processes.flatMap((process) => {
    const skewMs = pick(0, 0, 60_000);
    return process
      .batches(size)
      .filter(() => !chance(lossOdds))
      .map((batch) => [
        { ...batch, baseMs: batch.baseMs + skewMs, sentAtMs: batch.sentAtMs + skewMs },
        batch.sentAtMs,
      ]);
  });
  const ends = [[at('sink', pick(null, 'body.paid'))], ...(pipeline.books ? [[at('books')]] : [])];
  return {
    story,
    keys: keys
      .map((key) => [next(), key])
      .sort(([a], [b]) => a - b)
      .map(([, key]) => key),
    arrivals,
    lossesOf,
    alive: story.processes.filter(({ ending }) => !ending && chance(0.95)).map(({ id }) => id),
    rules: rulesWith({
      endsAt: pick(ends, ends, ends, [ends.flat()], []),
      mayEndAt: pick([], [], [at('first')], [{ ...at('middle'), isGuess: true }]),
      earlyAckers: pick([], [], ['sink']),
      sources: pick(null, ['workload']),
    }),
  };
}
