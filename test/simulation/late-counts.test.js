import { expect } from 'chai';
import { packBatch } from '#dist/schemas/batch.js';
import { noCounts } from '#dist/reporting/counts.js';
import { observation } from '#dist/schemas/observation.js';
import { lateCounts } from '#dist/simulation/analysis/verdict/late-counts.js';
import { Recorder } from '#dist/simulation/recording/recording.js';
import { sampleWriter } from '#dist/simulation/recording/samples-file.js';
import { folderWith } from '../support/files.js';

const scope = { system: 'shop', systemVersion: '1', run: 'r', ending: null };

function batch(component, kind, first, times, sentAtMs) {
  const header = { ...scope, instance: component, incarnation: component, components: [component] };
  const rows = times.map((timeMs, n) => observation({ component, kind, subject: n, timeMs, keys: [`${n}`] }));
  return packBatch({ ...header, first, sentAtMs }, rows);
}

function sample(timeMs, sent, received) {
  const readings = (counts) => ({ ...noCounts(), instances: 1, ...counts });
  const components = { billing: readings({ sent }), sink: readings({ received }) };
  return { ...readings({ sent, received }), timeMs, components };
}

async function completed(arrivals, samples, deaths = []) {
  const folder = folderWith();
  const recorder = new Recorder(folder, expect.fail);
  for (const [arrivedAtMs, each] of arrivals) recorder.write({ arrivedAtMs, batch: each }, () => {});
  await recorder.close();
  samples.forEach(sampleWriter(folder, expect.fail));
  return samples.map(await lateCounts(folder, deaths));
}

describe("a sample's counts, in hindsight", () => {
  const samples = [sample(1000, 0, 0), sample(1050, 0, 2), sample(1200, 3, 2)];
  const received = [1040, batch('sink', 'received', 0, [1011, 1021], 1039)];
  const counts = (all) => all.map(({ components, sent }) => [components.billing.sent, sent]);
  const asItHappened = [
    [0, 0],
    [2, 2],
    [3, 3],
  ];

  it('have what had happened and not yet arrived, once', async () => {
    const sent = batch('billing', 'sent', 0, [1010, 1020, 1060], 1110);
    const all = await completed([received, [1111, sent], [1300, sent]], samples);
    expect(counts(all)).to.deep.equal(asItHappened);
  });

  it('allow for a clock that is an hour ahead', async () => {
    const ahead = (timeMs) => timeMs + 3_600_000;
    const sent = batch('billing', 'sent', 0, [1010, 1020, 1060].map(ahead), ahead(1110));
    expect(counts(await completed([received, [1111, sent]], samples))).to.deep.equal(asItHappened);
  });

  it('have nothing in flight in a process that had died', async () => {
    const journal = [1300, batch('sink', 'received', 0, [1010], null)];
    const death = { incarnations: ['sink'], atMs: 1100 };
    const all = await completed([journal], [sample(1050, 0, 0), sample(1200, 0, 0)], [death]);
    expect(all.map(({ received: n, inFlight }) => [n, inFlight])).to.deep.equal([
      [1, 1],
      [1, 0],
    ]);
  });
});
