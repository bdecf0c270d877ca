import { expect } from 'chai';
import { ScratchFile } from '#dist/base/files/scratch-file.js';
import { Ledger } from '#dist/ledger/fold/ledger.js';
import { PartitionedLedger } from '#dist/ledger/fold/partitioned-ledger.js';
import { judgeRecording } from '#dist/simulation/analysis/judge-recording.js';
import { readManifest, writeManifest } from '#dist/simulation/recording/recording.js';
import { recordingOf } from '../support/mixed-run.js';
import { Story } from '../support/story.js';

const batchesOf = (story, size) =>
  story.processes.flatMap((process) => process.batches(size)).sort((a, b) => a.sentAtMs - b.sentAtMs);

describe('the diagnosis of a run with a purge', () => {
  /** The purge takes `purged`. `play` says what else happens. */
  async function judged(play) {
    const story = new Story();
    const sink = story.start('sink', 'in');
    sink.handle(story.emit('handled'));
    play(story, sink);
    story.emit('purged');
    const arrivals = batchesOf(story).map((batch) => [batch, batch.sentAtMs]);
    const folder = await recordingOf({ story }, arrivals);
    const upsets = [{ cause: 'purge', queue: 'in', fromMs: null, toMs: null }];
    writeManifest(folder, { ...readManifest(folder), upsets });
    let ledgers = 0;
    const report = await judgeRecording(folder, { newLedger: (options) => (ledgers++, new Ledger(options)) });
    return { ledgers, causes: report.losses.map(({ cause }) => cause), findings: report.findings };
  }

  it("shares the report's ledger, and finds what it would with one of its own", async () => {
    const shared = await judged(() => {});
    const apart = await judged((story, sink) => sink.note({ kind: 'faulted', fault: 'purge#1' }));
    expect([shared.ledgers, apart.ledgers]).to.deep.equal([1, 2]);
    expect(shared.causes).to.deep.equal(['purge']);
    expect(shared.findings).to.deep.equal(apart.findings).and.have.length.above(0);
  });

  it('has its own ledger if a process was killed, which it must take for a crash', async () => {
    const { ledgers, causes } = await judged((story, sink) => {
      sink.take(story.emit('held'), { flags: ['autoAck'] });
      sink.ending = 'killed';
      story.start('sink', 'in');
    });
    expect(ledgers).to.equal(2);
    expect(causes).to.include('purge');
  });
});

describe('the scratch file of a partitioned ledger', () => {
  it('keeps few old copies of a long retry loop among events that pass', () => {
    const story = new Story();
    const sink = story.start('sink', 'in');
    const poison = story.emit('poison');
    for (let round = 0; round < 900; round++) {
      sink.take(poison).does('requeued');
      sink.handle(story.emit(`order-${round}`));
    }
    const file = new ScratchFile(0);
    const ledger = new PartitionedLedger(file, { maxInMemory: 50 });
    for (const batch of batchesOf(story, 20)) ledger.add(batch, 0);
    const steps = Array.from({ length: file.length }, (_, index) => file.get(index).shapeIndexes.length);
    expect(steps.reduce((sum, each) => sum + each)).to.be.below(1.5 * 3 * 900);
    expect(ledger.stepsOf('poison')).to.have.length(901);
  });
});
