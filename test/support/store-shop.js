import { join } from 'node:path';
import { expect } from 'chai';
import { orders, run } from './cli.js';
import { fixture, linesOf } from './files.js';

/** A component that plays a role of fixtures/store-shop.js. */
export const playing = (role, settings = {}, spec = {}) => ({
  command: `node "${fixture('store-shop.js')}" ${role} '${JSON.stringify(settings)}'`,
  restart: '100ms',
  ...spec,
});

export const printing = (file) => `touch ${file}; cat ${file}`;

/** Twenty orders by default, which end at `sink`. `lines` reads a file that the programs wrote. */
export async function runShop({ lifecycle, ...scenario }) {
  const result = await run({
    workload: orders(20, { rate: '40/s' }),
    ...scenario,
    lifecycle: { key: 'body.id', endsAt: ['sink'], ...lifecycle },
  });
  return Object.assign(result, { lines: (file) => linesOf(join(result.folder, file)) });
}

export function expectVerdict({ report, code }, verdict) {
  const { expectations, reasons, losses, unknowns } = report;
  expect([report.verdict, code], JSON.stringify({ expectations, reasons, losses, unknowns })).to.deep.equal([
    verdict,
    { pass: 0, fail: 1, inconclusive: 3 }[verdict],
  ]);
}

/** It is inconclusive, and shows a line that starts so. */
export function expectDoubt(result, line) {
  expectVerdict(result, 'inconclusive');
  expect(result.report.remedies.map((remedy) => remedy.line.slice(0, line.length))).to.include(line);
}

/** It failed, and the events that it calls lost are just those that were owed and are not in the store. */
export function expectLosses(result, owed, stored = result.lines('stored')) {
  expectVerdict(result, 'fail');
  const missing = [...new Set(owed)].filter((key) => !stored.includes(key));
  expect(missing).not.to.have.length(0);
  expect(result.keys('failed', 'neverEntered')).to.have.members(missing);
}

export const allOrders = Array.from({ length: 20 }, (_, index) => `order-${index + 1}`);
