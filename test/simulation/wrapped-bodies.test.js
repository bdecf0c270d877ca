import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { orders, run, worker } from '../support/cli.js';
import { fixture } from '../support/files.js';
import { pathWithPython } from '../support/python.js';

describe('the bodies of a run', () => {
  it('go from a CSV file to Python as gzipped Avro behind a Confluent header, and are followed', async () => {
    const fields = [
      { name: 'id', type: 'string' },
      { name: 'at', type: { type: 'long', logicalType: 'timestamp-nanos' } },
      { name: 'load', type: ['null', 'double'] },
    ];
    const { report, witness, keys } = await run(
      {
        system: { bodies: { in: { avro: 'reading.avsc' } }, env: { PATH: pathWithPython() } },
        components: { sink: { command: `python3 "${fixture('avro_sink.py')}"` } },
        workload: {
          file: 'in.csv',
          to: { queue: 'in' },
          schemaId: 7,
          properties: { contentEncoding: 'gzip' },
        },
        lifecycle: { key: 'body.id', endsAt: ['sink'], valid: 'body.at % 2 == 1' },
      },
      {
        files: {
          'reading.avsc': JSON.stringify({ type: 'record', name: 'Reading', fields }),
          'in.csv': 'id,at,load\n12E3,1700000000000000001,0.5\n1.10,1700000000000000002,N/A\n',
        },
      },
    );
    expect(witness.map((line) => JSON.parse(line))).to.deep.equal([
      [0, 7, '12E3', '1700000000000000001', 0.5],
      [0, 7, '1.10', '1700000000000000002', null],
    ]);
    expect([report.lifecycles.succeeded, keys('failed')]).to.deep.equal([1, ['1.10']]);
  });

  it('stay out of all that it writes when an expression fails on them', async () => {
    const { folder, report, stdout, stderr } = await run(
      {
        components: { sink: worker({ from: 'in' }, { adapter: 'proxy' }) },
        workload: orders(3, { template: { id: 'order-${n}', card: 'card-${4000 + 111}' } }),
        lifecycle: { key: 'body.id', endsAt: ['sink'], valid: 'bool(body.card)' },
      },
      { args: ['--junit', 'junit.xml'] },
    );
    expect(report.verdict).to.equal('inconclusive');
    expect(stdout).to.include('bool() cannot use the value');
    const written = readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'));
    expect([stdout, stderr, ...written].filter((text) => text.includes('card-4111'))).to.have.length(0);
  });
});
