import { observationOfCall } from '#dist/schemas/call.js';
import { bundleKey, messageId } from '#dist/schemas/origin.js';
import { Recorder, writeManifest } from '#dist/simulation/recording/recording.js';
import { sampleWriter } from '#dist/simulation/recording/samples-file.js';
import { folderWith } from './files.js';
import { rulesWith, Story } from './story.js';

/** Each component reads the queue of its own name. */
const layouts = [
  ['relay', 'sink'],
  ['splitter', 'relay', 'sink'],
  ['fork', 'join', 'sink'],
  ['packer', 'relay', 'sink'],
  ['splitter', 'packer', 'repacker', 'sink'],
  ['fork', 'join', 'packer', 'sink'],
];

/**
 * Plays a pipeline that splits, joins or bundles its events, with drops, duplicates and kills. Messages overtake each
 * other, so the steps of many lifecycles are interleaved. It knows no truth, and is for comparing two ways of judging.
 */
export function mixedRun(random, count) {
  const layout = layouts[random.below(layouts.length)];
  const faultOdds = [0, 0.03, 0.15][random.below(3)];
  const story = new Story();
  const start = (name) => {
    const process = story.start(name, name);
    return name === 'join' ? process.consumes('join2') : process;
  };
  const processes = new Map(layout.map((name) => [name, start(name)]));
  const [queued, stored, halves] = [[], [], new Map()];
  const packs = { packer: [], repacker: [] };
  const after = (name) => layout[layout.indexOf(name) + 1];

  /** `events` are the keys that are in the body, for which a bundle's header has only its own key. */
  const post = (message, events) => queued.push({ ...message, events });

  function sendPack(name) {
    const [process, taken] = [processes.get(name), packs[name].splice(0)];
    if (taken.length === 0) return;
    const isBundled = random.chance(0.7);
    const pack = process.send(after(name), [...new Set(taken.flatMap(({ keys }) => keys))], {
      parents: taken.filter((each) => each.process === process).map(({ row }) => row),
      flags: isBundled ? ['bundled'] : [],
    });
    const keys = isBundled ? [bundleKey(messageId(process.id, pack.row.subject))] : pack.keys;
    post({ ...pack, keys }, [...new Set(taken.flatMap(({ events }) => events))]);
  }

  function store(process, key) {
    const [component, startMs] = [process.component, story.nowMs];
    const write = { dependency: 'db', kind: 'insert', verb: 'INSERT', target: 'orders', column: 'id' };
    const result = {
      outcome: 'committed',
      changedRows: 1,
      isIdempotent: false,
      commit: startMs,
      shape: 1,
      digest: startMs,
    };
    const call = { ...write, ...result, component, keys: [key], startMs, endMs: startMs };
    process.note(observationOfCall(call, process.rows.length));
    stored.push(key);
  }

  function work(name, delivery, { keys, events }) {
    const process = processes.get(name);
    const row = process.rows.findLast(({ kind }) => kind === 'received');
    const send = (queue, digest = 0) => post(delivery.send(queue, { digest }), events);
    if (name === 'relay') send(after(name));
    if (name === 'splitter') for (const part of [1, 2, 3]) send(after(name), part);
    if (name === 'fork') for (const queue of ['join', 'join2']) send(queue);
    if (name === 'join' && halves.set(keys[0], !halves.get(keys[0])).get(keys[0]) === false)
      send(after(name));
    if (name === 'sink') for (const key of events) store(process, key);
    if (packs[name]?.push({ process, row, keys, events }) > random.below(4)) sendPack(name);
  }

  function deliver(message) {
    const name = message.queue.replace('2', '');
    const process = processes.get(name);
    if (random.chance(faultOdds)) return process.miss(message);
    if (random.chance(faultOdds)) queued.push({ ...message, redelivered: true });
    const delivery = process.take(message, { flags: message.redelivered ? ['redelivered'] : [] });
    const acksEarly = random.chance(faultOdds);
    if (acksEarly) delivery.does('acked');
    if (!random.chance(faultOdds / 2)) {
      work(name, delivery, message);
      return delivery.does(...(acksEarly ? [] : ['acked']), 'finished');
    }
    process.ending = 'killed';
    processes.set(name, start(name));
    return acksEarly || queued.push({ ...message, redelivered: true });
  }

  for (let sent = 0; sent < count || queued.length > 0;) {
    if (sent < count && (queued.length === 0 || random.chance(0.4))) {
      const key = ['order-', 'заказ-'][random.below(2)] + sent++;
      post(story.emit(key, layout[0]), [key]);
    } else deliver(queued.splice(random.below(queued.length), 1)[0]);
    if (queued.length === 0) for (const name of Object.keys(packs)) sendPack(name);
  }
  return { story, stored: random.chance(0.5) ? stored : undefined };
}

/** Writes a run as a recording, and returns its folder. Each of `arrivals` is a batch and the time of its arrival. */
export async function recordingOf({ story: { processes, nowMs }, stored }, arrivals, scene) {
  const folder = folderWith();
  const fail = (error) => {
    throw error;
  };
  const recorder = new Recorder(folder, fail);
  for (const [batch, arrivedAtMs] of arrivals) recorder.write({ batch, arrivedAtMs }, () => {});
  await recorder.close();
  sampleWriter(folder, fail);
  const queues = processes.flatMap(({ rows }) => rows.filter(({ kind }) => kind === 'consuming'));
  const none = ['expect', 'constraints', 'declaredConstraints', 'elementViolations', 'detected', 'health']
    .concat('faults', 'deaths', 'upsets', 'problems', 'spoiled')
    .map((name) => [name, []]);
  writeManifest(folder, {
    ...Object.fromEntries(none),
    format: 2,
    name: 'mixed',
    seed: 1,
    rules: rulesWith({ key: 'body.id' }),
    order: null,
    situations: {},
    startMs: 0,
    runTimeMs: nowMs,
    isRestless: false,
    scene: {
      answers: processes
        .filter(({ ending }) => !ending)
        .map(({ id, rows }) => [id, { before: rows.length, after: rows.length }]),
      started: processes.map(({ id, component }) => [id, [component]]),
      queues: queues.map(({ queue }) => [queue, { exists: true, depth: 0, consumers: 1 }]),
      stores: stored ? [{ keys: stored, parts: null }] : [],
      ends: [{ store: stored ? 0 : null, isShared: false, parts: null }],
      lateAckers: ['sink'],
      ...Object.fromEntries(['baselines', 'clocks', 'outages', 'producers'].map((name) => [name, []])),
      ...Object.fromEntries(['accepted', 'settledMs', 'followedMs', 'cutoffMs'].map((name) => [name, null])),
      knowsBindings: true,
      ...scene,
    },
  });
  return folder;
}
