// Runs each bug and its cure, and checks every verdict against the database. Name some to run only those.
import { fileURLToPath } from 'node:url';
import { runScenario, summaryOf } from 'eventsim';
import { provideDatabase, query } from './database.js';

const url = 'postgres://shop@127.0.0.1:15432/postgres';
const bugs = ['dual-write', 'ack-first', 'no-inbox', 'swallowed-error', 'repeated-payment'];
const wrongOrders = `
  SELECT id FROM orders
  WHERE (SELECT count(*) FROM shipments WHERE order_id = orders.id) <> 1
     OR (SELECT count(*) FROM charges WHERE order_id = orders.id) <> 1`;

const listed = (keys) => keys.toSorted((a, b) => a.localeCompare(b)).join(', ') || 'none';

/** Returns whether the run gave the right verdict, and named the very orders that are wrong in the database. */
async function check(name, verdict, signal) {
  const report = await runScenario(fileURLToPath(new URL(`${name}.yaml`, import.meta.url)), { signal });
  const named = listed([
    ...report.losses.flatMap(({ examples }) => examples),
    ...(report.effects?.examples ?? []),
  ]);
  const wrong = listed((await query(url, wrongOrders)).rows.map(({ id }) => id));
  console.log(
    `${summaryOf(report, process.stdout.isTTY)}Wrong orders, by EventSim: ${named}. By SQL: ${wrong}.\n`,
  );
  return report.verdict === verdict && named === wrong;
}

const chosen = process.argv.length > 2 ? process.argv.slice(2) : bugs;
const interruption = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => interruption.abort());
let server;
try {
  if (chosen.some((name) => !bugs.includes(name))) throw new Error(`The bugs are ${bugs.join(', ')}.`);
  server = await provideDatabase(url);
  const results = [];
  for (const bug of chosen) {
    results.push(await check(bug, 'fail', interruption.signal));
    results.push(await check(`${bug}-fixed`, 'pass', interruption.signal));
  }
  console.log(`${results.filter(Boolean).length} of ${results.length} verdicts agree with the database.`);
  process.exitCode = results.every(Boolean) ? 0 : 1;
} catch (error) {
  console.error(error.message);
  process.exitCode = interruption.signal.aborted ? 130 : 2;
} finally {
  server?.kill();
}
