import { Judge } from '#dist/ledger/judge/judge.js';
import { Ledger } from '#dist/ledger/fold/ledger.js';
import { Store } from '#dist/ledger/context/store.js';
import { packBatch } from '#dist/schemas/batch.js';
import { Flag, followUp, observation } from '#dist/schemas/observation.js';

export const at = (component, where = null, bit = 0) => ({ component, where, bit });

export const rulesWith = (rules) => ({
  key: null,
  endsAt: [[at('sink')]],
  mayEndAt: [],
  parked: null,
  valid: null,
  withinMs: 10_000,
  earlyAckers: [],
  sources: ['workload'],
  componentKeys: [],
  queueKeys: [],
  bodies: [],
  group: null,
  ...rules,
});

const bits = (names = []) => names.reduce((flags, name) => flags | Flag[name], 0);

/** One incarnation, which notes what a probe in it would observe. */
class Process {
  rows = [];
  ending = null;

  constructor(story, id, component) {
    Object.assign(this, { story, id, component });
  }

  note(fields) {
    const { component, rows } = this;
    const row = observation({ component, subject: rows.length, timeMs: this.story.nowMs++, ...fields });
    rows.push(row);
    return row;
  }

  follow(row, kind, flags) {
    this.rows.push(followUp(row, kind, this.story.nowMs++, bits(flags)));
  }

  consumes(queue, flags) {
    this.note({ kind: 'consuming', queue, flags: bits(flags) });
    return this;
  }

  /** Returns the message. */
  send(queue, keys, { parents = [], flags = [], ...fields } = {}) {
    const all = bits([...flags, ...(parents.length === 0 ? ['root'] : [])]);
    const row = this.note({
      kind: 'sent',
      routingKey: queue,
      keys,
      flags: all,
      parents: parents.map(({ subject }) => subject),
      ...fields,
    });
    return { row, sender: this, queue, keys };
  }

  /** Returns the delivery, with its possible next steps. */
  take(message, { flags, ...fields } = {}) {
    const { sender, row: sent, queue, keys } = message;
    const origin = { peer: sender.component, originIncarnation: sender.id, originNumber: sent.subject };
    const row = this.note({
      kind: 'received',
      queue,
      routingKey: queue,
      keys,
      ...origin,
      flags: bits(flags),
      ...fields,
    });
    const latest = { ...row };
    const delivery = {
      does: (...kinds) => {
        for (const kind of kinds)
          this.follow(latest, kind, kind === 'finished' && delivery.waited ? ['waited'] : []);
        return delivery;
      },
      send: (to, options) => {
        latest.flags |= Flag.published;
        return this.send(to, keys, { parents: [row], ...options });
      },
    };
    return delivery;
  }

  /** Takes a message, forwards it to each queue, and acks. Returns what it sent. */
  handle(message, ...queues) {
    const delivery = this.take(message);
    const sent = queues.map((queue) => delivery.send(queue));
    delivery.does('acked', 'finished');
    return sent.length === 1 ? sent[0] : sent;
  }

  /** A drop on delivery. */
  miss(message) {
    this.take(message, { flags: ['withheld'], fault: 'drop#1' }).does('acked', 'finished');
  }

  batches(size = 1000) {
    const { id, component, rows } = this;
    const header = {
      system: 's',
      systemVersion: '1',
      run: 'r',
      instance: id,
      incarnation: id,
      components: [component],
    };
    return Array.from({ length: Math.floor(rows.length / size) + 1 }, (_, index) => {
      const part = rows.slice(index * size, (index + 1) * size);
      const ending = part.length < size ? this.ending : null;
      return packBatch({ ...header, first: index * size, ending, sentAtMs: part.at(-1)?.timeMs ?? 0 }, part);
    });
  }
}

/** Each line is a key, or a key and the number of a part. */
const storeOf = (lines) =>
  new Store({
    keys: lines.map((line) => [line].flat()[0]),
    parts: lines.some((line) => Array.isArray(line)) ? lines.map(([, part]) => part) : null,
  });

/** A run told step by step, with no broker. */
export class Story {
  nowMs = 0;
  processes = [];
  workload = this.start('workload');

  start(component, queue) {
    const process = new Process(this, `${component}${this.processes.length}`, component);
    this.processes.push(process);
    return queue ? process.consumes(queue) : process;
  }

  emit(key, queue = 'in') {
    const message = this.workload.send(queue, [key], { flags: ['confirming'] });
    this.workload.follow(message.row, 'confirmed');
    return message;
  }

  /** Every batch of every process, each with the time at which it was sent. */
  get arrivals() {
    return this.processes.flatMap((process) => process.batches()).map((batch) => [batch, batch.sentAtMs]);
  }

  /** Each queue is empty and has a consumer if one ever read it, unless `queues` says otherwise. */
  judgeWith({ rules, queues = {}, stored, parts, final, arrivals, ...scene } = {}) {
    const ledger = new Ledger();
    for (const [batch, arrivedAtMs] of arrivals ?? this.arrivals) ledger.add(batch, arrivedAtMs);
    const isRead = (queue) =>
      this.processes.some(
        ({ rows, ending }) => !ending && rows.some((row) => row.queue === queue && row.kind === 'consuming'),
      );
    const stateOf = (queue) => ({
      exists: true,
      depth: 0,
      consumers: Number(isRead(queue)),
      ...queues[queue],
    });
    const store = stored && storeOf([...stored]);
    const alive = this.processes.filter(({ ending }) => !ending);
    return new Judge(ledger, rulesWith(rules), {
      answers: new Map(
        alive.map(({ id, rows, movingFrom }) => [
          id,
          { before: movingFrom ?? rows.length, after: rows.length },
        ]),
      ),
      started: new Map(this.processes.map(({ id, component }) => [id, [component]])),
      queues: new Map([...ledger.topology.queues].map((queue) => [queue, stateOf(queue)])),
      final: {
        ends: rulesWith(rules).endsAt.map((_, __, all) => ({
          store,
          isShared: all.length > 1,
          partsOf: () => parts,
        })),
        accepted: undefined,
        // These stories tell of each handler's end, so an ack that comes with one is as good as a late one.
        lateAckers: this.processes.map(({ component }) => component),
        unsureAccepted: new Set(),
        writtenTargets: [],
        unobserved: [],
        producers: [],
        exited: new Set(),
        unmatched: [],
        hasInstrumentFailed: false,
        ...final,
      },
      ...scene,
    });
  }

  judge(scene) {
    const outcomes = [...this.judgeWith(scene).outcomes()];
    return Object.fromEntries(outcomes.map(([key, outcome]) => [key, inWords(outcome)]));
  }
}

function inWords(outcome) {
  if (outcome.loss) return `${outcome.class} ${outcome.loss.from}>${outcome.loss.to}: ${outcome.loss.cause}`;
  return [
    outcome.class,
    ...['duplicated', 'recovered', 'late', 'filtered'].filter((part) => outcome[part]),
  ].join(' ');
}
