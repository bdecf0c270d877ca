import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { ScratchFile, ScratchFileError } from '#dist/base/files/scratch-file.js';
import { Ledger } from '#dist/ledger/fold/ledger.js';
import { PartitionedLedger } from '#dist/ledger/fold/partitioned-ledger.js';
import { traceFrom } from '#dist/ledger/trace/trace.js';
import { encode } from '#dist/schemas/codec.js';
import { isBundleKey } from '#dist/schemas/origin.js';
import { analyseRecording } from '#dist/simulation/analysis/judge-recording.js';
import { readManifest } from '#dist/simulation/recording/recording.js';
import { Monitor } from '#dist/simulation/testbed/monitor/monitor.js';
import { fixture, folderWith } from '../support/files.js';
import { mixedRun, recordingOf } from '../support/mixed-run.js';
import { arrivalsOf, randomFrom } from '../support/model-run.js';
import { arrivalsInTurn, retryRun } from '../support/retry-run.js';
import { Story } from '../support/story.js';

const seeded = { seed: 21, numRuns: Number(process.env.PROPERTY_RUNS ?? 30) };

const allAtOnce = (options) => new Ledger(options);

/** Every partition goes to the disk. */
const inPartitions =
  (maxInMemory, storageOf = (file) => file) =>
  (options) =>
    new PartitionedLedger(storageOf(new ScratchFile(0)), { ...options, maxInMemory });

/** All that a user can get from a recording: the report, each lifecycle's line, and each trace. */
async function resultsOf(folder, newLedger) {
  const lifecyclesFile = join(folderWith(), 'lifecycles.jsonl');
  const { report, judge } = await analyseRecording(folder, { newLedger, lifecyclesFile });
  const traces = Array.from(judge.judgements(), ([key, each]) => traceFrom(key, each, judge.context));
  return { report, lines: readFileSync(lifecyclesFile, 'utf8'), traces };
}

function generated(seed, count) {
  const random = randomFrom(seed);
  const run = mixedRun(random, count);
  return { run, arrivals: arrivalsOf(run.story, random, random.chance(0.2) ? 0.02 : 0) };
}

function retried(seed) {
  const random = randomFrom(seed);
  const run = retryRun(random, 4, 45);
  const isShuffled = random.chance(0.1);
  return {
    run,
    arrivals: isShuffled
      ? arrivalsOf(run.story, random)
      : arrivalsInTurn(run.story, 1 + random.below(9), random),
  };
}

function recorded(seed, count) {
  const { run, arrivals } = generated(seed, count);
  return recordingOf(run, arrivals);
}

describe('judging by partitions', () => {
  it('gives the results of judging all at once, though batches come late, twice and out of order', async () => {
    const seen = new Set();
    const isAlike = async (seed, count, maxInMemory) => {
      const folder = await recorded(seed, count);
      const whole = await resultsOf(folder, allAtOnce);
      expect(await resultsOf(folder, inPartitions(maxInMemory))).to.deep.equal(whole);
      const { verdict, lifecycles, findings, effects } = whole.report;
      const counts = { ...lifecycles, findings: findings.length, doubled: effects?.doubled };
      for (const name of [verdict, ...Object.keys(counts).filter((each) => counts[each] > 0)]) seen.add(name);
    };
    const sizes = [fc.integer({ min: 10, max: 30 }), fc.integer({ min: 1, max: 8 })];
    await fc.assert(fc.asyncProperty(fc.nat(), ...sizes, isAlike), seeded);
    expect([...seen]).to.include.members(['pass', 'fail', 'inconclusive', 'findings', 'doubled']);
    expect([...seen]).to.include.members(['succeeded', 'failed', 'neverEntered', 'unknown', 'duplicated']);
  });

  it('does so with partitions that are full, and with more than can be open', async () => {
    const fileWith = async (count, maxInMemory) => {
      const [folder, files] = [await recorded('large', count), []];
      const newLedger = inPartitions(maxInMemory, (file) => (files.push(file), file));
      expect(await resultsOf(folder, newLedger)).to.deep.equal(await resultsOf(folder, allAtOnce));
      return files[0];
    };
    const [large, small] = [await fileWith(900, 300), await fileWith(200, 1)];
    expect(Array.from({ length: large.length }, (_, index) => large.get(index).ends.length)).to.include(128);
    expect(small.length).to.be.above(64);
  });

  it('does so for a backlog that is retried in turn', async () => {
    const isAlike = async (seed, maxInMemory) => {
      const { run, arrivals } = retried(seed);
      const folder = await recordingOf(run, arrivals);
      expect(await resultsOf(folder, inPartitions(maxInMemory))).to.deep.equal(
        await resultsOf(folder, allAtOnce),
      );
    };
    const runs = { ...seeded, numRuns: Math.ceil(seeded.numRuns / 5) };
    await fc.assert(fc.asyncProperty(fc.nat(), fc.integer({ min: 1, max: 3 }), isAlike), runs);
  });

  it('does so for the recording of release 1', async () => {
    const folder = fixture('release-1/recording');
    const whole = await resultsOf(folder, allAtOnce);
    expect(whole.report.lifecycles.lost).to.equal(2);
    for (const maxInMemory of [1, 7, 50])
      expect(await resultsOf(folder, inPartitions(maxInMemory))).to.deep.equal(whole);
  });

  it('would be found out if a partition lost a part of what it was given', async () => {
    const folder = fixture('release-1/recording');
    const forgetful = (file) => ({
      get length() {
        return file.length;
      },
      get: (index) => file.get(index),
      set: (index, partition) => file.set(index, { ...partition, rarities: new Map() }),
    });
    const [{ report }, whole] = [
      await resultsOf(folder, inPartitions(1, forgetful)),
      await resultsOf(folder, allAtOnce),
    ];
    expect(report.losses).not.to.deep.equal(whole.report.losses);
  });
});

describe('a partitioned ledger', () => {
  const answersOf = (ledger, keys) => ({
    size: ledger.size,
    keys: [...ledger.keys()],
    flow: ledger.flow.facts,
    lifecycles: keys.map((key) => [ledger.has(key), ledger.calls.of(key).length, ledger.stepsOf(key)]),
  });
  const asText = (answers) =>
    JSON.stringify(answers, (name, value) => (name === 'incarnation' ? value.id : value));

  it('answers as a plain one does after every batch, as a live run needs', () => {
    let hasSeenNestedBundle = false;
    const isAlike = (seed, maxInMemory) => {
      const ledgers = [allAtOnce(), inPartitions(maxInMemory)()];
      for (const arrival of generated(seed, 6).arrivals) {
        const [rows] = ledgers.map((ledger) => ledger.add(...arrival));
        const keys = [...new Set(rows.flatMap((row) => row.keys)), 'order-0', 'no such key'];
        const [plain, partitioned] = ledgers.map((ledger) => asText(answersOf(ledger, keys)));
        expect(partitioned).to.equal(plain);
        hasSeenNestedBundle ||= rows.some(
          (row) => row.kind === 'sent' && row.component === 'repacker' && row.keys.some(isBundleKey),
        );
      }
    };
    fc.assert(fc.property(fc.nat(), fc.integer({ min: 1, max: 4 }), isAlike), seeded);
    expect(hasSeenNestedBundle).to.equal(true);
  });

  it('does so in rounds of retries, with observations that are repeated, late and out of order', () => {
    const learnt = new Set();
    const isAlike = (seed, maxInMemory) => {
      const ledgers = [allAtOnce(), inPartitions(maxInMemory)()];
      const { arrivals } = retried(seed);
      arrivals.forEach((arrival, index) => {
        for (const ledger of ledgers) ledger.add(...arrival);
        const keys = (arrivals.length - 1 - index) % 25 === 0 ? [...ledgers[0].keys()] : [];
        const [plain, partitioned] = ledgers.map((ledger) => asText(answersOf(ledger, keys)));
        expect(partitioned).to.equal(plain);
      });
      for (const [relation, name] of ledgers[0].flow.facts) learnt.add(`${relation} ${name}`);
    };
    fc.assert(fc.property(fc.nat(), fc.integer({ min: 1, max: 3 }), isAlike), seeded);
    expect([...learnt]).to.include.members(['joins sink', 'tangled sink']);
  });

  it('keeps few old copies of lifecycles that are retried again and again', () => {
    const story = new Story();
    const sink = story.start('sink', 'in');
    const messages = Array.from({ length: 200 }, (_, n) => story.emit(`order-${n}`));
    for (let round = 0; round < 30; round++) for (const each of messages) sink.take(each).does('requeued');
    const file = new ScratchFile(0);
    const ledger = new PartitionedLedger(file, { maxInMemory: 50 });
    for (const batch of story.processes.flatMap((process) => process.batches(20))) ledger.add(batch, 0);
    const stored = Array.from({ length: file.length }, (_, index) => file.get(index).shapeIndexes.length);
    expect(stored.reduce((sum, steps) => sum + steps)).to.be.below(2 * 200 * 31);
    expect(messages.map(({ keys: [key] }) => ledger.stepsOf(key).length)).to.deep.equal(Array(200).fill(31));
  });
});

describe('a scratch file that cannot be written', () => {
  const full = new ScratchFileError(new Error('ENOSPC'));
  const onFullDisk = inPartitions(1, () => ({
    length: 0,
    set() {
      throw full;
    },
  }));

  it('gives no report, even for a recording that is cut short, whose errors are otherwise passed over', async () => {
    const folder = await recorded('full', 10);
    const manifest = { ...readManifest(folder), sizes: { 'observations.avro': 10 ** 9 } };
    const cut = folderWith({
      'run.json': JSON.stringify(manifest),
      'samples.jsonl': '',
      'observations.avro': readFileSync(join(folder, 'observations.avro')),
    });
    for (const each of [folder, cut])
      expect(await resultsOf(each, onFullDisk).catch((error) => error)).to.equal(full);
  });

  it('ends a run, and is not taken for a malformed batch', () => {
    const errors = new Set();
    const monitor = new Monitor({
      scope: { system: 's', systemVersion: '1', run: 'r' },
      ledger: onFullDisk(),
      maxMessageBytes: Infinity,
      componentNames: [],
      situationNames: [],
      onError: (error) => errors.add(error),
    });
    const properties = { type: 'eventsim.ObservationBatch.v1' };
    for (const [batch, atMs] of generated('full', 10).arrivals)
      monitor.take({ properties, content: encode('ObservationBatch', batch) }, atMs);
    expect([...errors]).to.deep.equal([full]);
  });
});
