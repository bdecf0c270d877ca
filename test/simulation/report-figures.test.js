import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { classified } from '#dist/simulation/analysis/diagnosis/fault-classes.js';
import { taxonomy } from '#dist/simulation/analysis/diagnosis/taxonomy.js';
import { latencyText } from '#dist/simulation/render/latency-text.js';
import { summaryOf } from '#dist/simulation/render/summary.js';
import { eventsim } from '../support/cli.js';
import { fixture } from '../support/files.js';
import { billing, runShop, sink } from '../support/stage.js';

describe('a report', () => {
  // The bodies have characters of several bytes, and one is larger than an AMQP frame.
  const events = [0, 1, 30, 500, 100_000].map((length, n) => ({
    id: `order-${n}`,
    n,
    note: 'é'.repeat(length),
  }));
  const bytesOf = (all) =>
    all.reduce((sum, { id, n, note }) => sum + Buffer.byteLength(JSON.stringify({ id, n, note })), 0);
  let run;
  before(async () => {
    run = await runShop(
      {
        components: { billing: billing({ every: 3, does: 'swallow' }), sink: sink({}, { adapter: 'proxy' }) },
        workload: { file: 'events.jsonl', to: { queue: 'in' } },
      },
      {
        files: { 'events.jsonl': events.map((event) => `${JSON.stringify(event)}\n`).join('') },
        args: ['--junit', 'junit.xml'],
      },
    );
  });

  it('has the bytes that each channel delivered, by the probe and by the proxy', () => {
    const { channels, runTimeMs } = run.report;
    expect(channels.map(({ to, delivered, bytes }) => [to, delivered, bytes])).to.deep.equal([
      ['sink', 3, bytesOf(run.events)],
      ['billing', 5, bytesOf(events)],
    ]);
    for (const { bytes, bytesPerSecond } of channels)
      expect(bytesPerSecond).to.be.closeTo((1000 * bytes) / runTimeMs, 0.01);
    expect(latencyText(run.report)).to.match(
      new RegExp(`billing → sink +out +3 +${bytesOf(run.events)} +\\d+\n`),
    );
  });

  it('has no bytes for a recording of release 1, rather than 0', async () => {
    const { channels } = JSON.parse(
      (await eventsim(['report', fixture('release-1/recording'), '--json'])).stdout,
    );
    expect(channels).not.to.have.length(0);
    for (const channel of channels) expect(channel).to.include({ bytes: null, bytesPerSecond: null });
  });

  it("has the class and the source of a finding's causes, in JSON, text and JUnit", () => {
    const { causes, taxonomy: own } = run.report.findings.find(
      ({ symptom }) => symptom === 'swallowed events',
    );
    expect(own.map(({ cause }) => cause)).to.deep.equal(causes);
    for (const text of [summaryOf(run.report), readFileSync(join(run.folder, 'junit.xml'), 'utf8')])
      expect(text)
        .to.include(`Likeliest cause: ${causes[0]}. Source: the `)
        .and.match(/Class: a \w+ software fault in the /);
  });

  it("classifies the overloaded channel as the taxonomy's authors do", () => {
    expect(classified(taxonomy[0])).to.deep.equal({
      cause: 'overloaded channel',
      class: {
        phase: 'operational',
        level: 'platform',
        boundary: 'external',
        persistence: 'transient',
        dimension: 'software',
        origin: 'human-made',
        capability: 'accidental',
      },
      sources: ['external input'],
      inWords: {
        class:
          'a temporary software fault in the infrastructure. It arises at run time, from outside the system, through an oversight',
        source: 'the data that comes in',
      },
    });
  });
});
