import { expect } from 'chai';
import { fieldDigests } from '#dist/base/field-digests.js';
import { CleanRuns } from '#dist/simulation/run/outputs/clean-runs.js';
import { ownReference } from '#dist/simulation/run/outputs/own-reference.js';

const inOrder = [1, 2, 3, 4, 5, 6];

/** The messages that reach `sink` when the events come in this order. `bodyOf` also gets the events so far. */
function outputs(order, bodyOf) {
  const byKey = order.map((n, atMs) => {
    const digests = Object.entries(fieldDigests('body', bodyOf(n, order.slice(0, atMs + 1))));
    const fields = new Map(digests.map(([field, digest]) => [field, [digest]]));
    return [`order-${n}`, { atMs, fields, isWhole: true, isOverwritten: false }];
  });
  return new Map([['messages', { component: 'sink', outputs: new Map(byKey) }]]);
}

function cleanRuns(bodyOf, ignore = [], { show, key, events } = {}) {
  const clean = new CleanRuns({ compare: { ignore, show }, key }, events);
  clean.add(outputs(inOrder, bodyOf));
  clean.add(outputs(inOrder, bodyOf));
  clean.addReversed(outputs(inOrder.toReversed(), bodyOf));
  return clean;
}

const differing = ({ different }) => different.map(([key, , field]) => `${key} ${field}`);

describe('comparing outputs with runs without faults', () => {
  const priced = (n) => ({ lines: [{ price: 7 * n }], total: 7 * n });

  it('names the event and the field that differ, unless that is ignored', () => {
    const faulty = outputs(inOrder, (n) => (n === 4 ? { lines: [{ price: 0 }], total: 56 } : priced(n)));
    expect(cleanRuns(priced).compare(outputs(inOrder, priced))).to.deep.equal({
      compared: 6,
      different: [],
      leftOut: [],
    });
    expect(differing(cleanRuns(priced).compare(faulty))).to.deep.equal([
      'order-4 body.lines[].price',
      'order-4 body.total',
    ]);
    expect(differing(cleanRuns(priced, ['body.lines', 'body.tot']).compare(faulty))).to.deep.equal([
      'order-4 body.total',
    ]);
  });

  it('counts a field that is missing, or new, as different', () => {
    const faulty = outputs(inOrder, (n) => (n === 2 ? { lines: priced(n).lines, error: true } : priced(n)));
    expect(differing(cleanRuns(priced).compare(faulty))).to.deep.equal([
      'order-2 body.*',
      'order-2 body.total',
    ]);
    expect(differing(cleanRuns(priced, [], { show: ['body.error'] }).compare(faulty))).to.deep.equal([
      'order-2 body.error',
      'order-2 body.total',
    ]);
  });

  it('leaves out what differs anyway, and serial numbers', () => {
    let calls = 0;
    const bodyOf = (n, soFar) => ({ n, token: `t${17 * ++calls}`, invoice: `INV-00${soFar.length}` });
    const skipping = outputs(inOrder, (n, soFar) => bodyOf(n, n < 3 ? soFar : [...soFar, n]));
    expect(cleanRuns(bodyOf).compare(skipping)).to.deep.equal({
      compared: 6,
      different: [],
      leftOut: ['body.invoice', 'body.token'],
    });
  });

  it('blames a running balance after a duplicate, and not after two events have changed places', () => {
    const balanceOf = (_, soFar) => ({ balance: soFar.reduce((sum, n) => sum + 10 * n, 0) });
    const doubled = outputs(inOrder, (n, soFar) => balanceOf(n, n < 5 ? soFar : [...soFar, 4]));
    expect(differing(cleanRuns(balanceOf).compare(doubled))).to.deep.equal([
      'order-5 body.balance',
      'order-6 body.balance',
    ]);
    expect(differing(cleanRuns(balanceOf).compare(outputs([1, 3, 2, 4, 5, 6], balanceOf)))).to.deep.equal([]);
  });

  it('sees a large amount, and values that have changed places between the items of a list', () => {
    const bodyOf = (first, second, due) => () => ({
      due,
      lines: [
        { sku: 'a', count: first },
        { sku: 'b', count: second },
      ],
    });
    const clean = cleanRuns(bodyOf(1, 7, 1_200_000_000));
    expect(differing(clean.compare(outputs([1], bodyOf(7, 1, 2_400_000_000))))).to.deep.equal([
      'order-1 body.due',
      'order-1 body.lines[]',
    ]);
  });

  it('blames no average, sum of floats or generated id on a change of order', () => {
    const bodyOf = (skipped) => (_, soFar) => ({
      average: soFar.reduce((mean, n) => (mean + n) / 2, 0),
      sum: soFar.reduce((sum, n) => sum + n / 10, 0),
      lines: [{ sku: 'a', lineId: (250 + 3 * soFar.length + skipped).toString(16) }],
    });
    const { different, leftOut } = cleanRuns(bodyOf(0)).compare(outputs([3, 2, 1, 4, 5, 6], bodyOf(1)));
    expect([different, leftOut]).to.deep.equal([[], ['body.lines[].lineId']]);
  });

  it('takes no notice of times, UUIDs and the order of a list, and shows no name that could be data', () => {
    const digestsOf = (at, id, tags) => fieldDigests('body', { at, id, tags, to: { 'ann@example.org': 1 } });
    const one = digestsOf('2026-01-01T10:00:00Z', '0b0e7f3a-1111-4222-8333-444455556666', ['a', 'b']);
    expect(
      digestsOf('2026-02-03T11:12:13Z', 'ffffffff-1111-4222-8333-444455556666', ['b', 'a']),
    ).to.deep.equal(one);
    expect(digestsOf('31/12/2026, 02:03', Date.now())).to.deep.equal(
      digestsOf('31/12/2026, 2:04 pm', Date.now() + 5),
    );
    expect(Object.keys(one)).to.deep.equal(['body.at', 'body.id', 'body.tags[]', 'body.to.*']);
  });
});

describe('a name that may be data', () => {
  const customers = ['', 'ann', 'bob', 'cyd', 'dee', 'eve', 'flo'];
  /** What is reported if the fourth event has 2 wherever `bodyOf` puts its first argument, and not 1. */
  function reported(bodyOf, ...scenario) {
    const clean = cleanRuns((n, soFar) => bodyOf(1, n, soFar), ...scenario);
    return differing(clean.compare(outputs(inOrder, (n, soFar) => bodyOf(n === 4 ? 2 : 1, n, soFar))));
  }
  const events = [{ content: Buffer.from('{"total":3,"customer":"Acme Ltd"}'), properties: {} }];

  for (const [name, bodyOf, shown, options] of [
    ['is the same in every event', (x) => ({ seen: { margaret: x } }), 'body.seen.*'],
    ['has fields of its own', (x) => ({ seen: { margaret: { count: x } } }), 'body.seen.*'],
    ['differs between events', (x, n) => ({ id: n, [customers[n]]: x }), 'body.*'],
    ['is in the items of a list', (x, n) => ({ seen: [{ [customers[n]]: x }] }), 'body.seen[].*'],
    ["is a person's, beside fields", (x, n) => ({ id: n, Margaret_Hollis: x }), 'body.*'],
    ["is one of the workload's values", (x, n) => ({ id: n, acme_ltd: x }), 'body.*', { events }],
    ['is the only one of a few events', (x, n) => ({ id: n, ...(n === 4 && { ann: x }) }), 'body.*'],
  ]) {
    it(`is compared and not shown if it ${name}`, () =>
      expect(reported(bodyOf, [], options)).to.deep.equal([`order-4 ${shown}`]));
  }

  it('is not shown if it is the first in a map that grows, in whichever order the events come', () => {
    let calls = 0;
    const bodyOf = (_, soFar) => Object.fromEntries(soFar.map((n) => [customers[n % 5 || 5], 7 * ++calls]));
    expect(cleanRuns(bodyOf).compare(outputs(inOrder, bodyOf)).leftOut).to.deep.equal(['body.*']);
    const forwardOnly = new CleanRuns({ compare: { ignore: [] } });
    forwardOnly.add(outputs(inOrder, bodyOf));
    forwardOnly.add(outputs(inOrder, bodyOf));
    expect(forwardOnly.compare(outputs(inOrder, bodyOf)).leftOut).to.deep.equal(['body.*']);
  });

  it('is not shown if there are too few events to tell, unless the scenario states it', () => {
    const differences = [undefined, ['body.total']].map((show) => {
      const clean = new CleanRuns({ compare: { ignore: [], show } });
      clean.add(outputs([1, 2], () => ({ total: 1 })));
      return differing(clean.compare(outputs([1, 2], (n) => ({ total: n }))));
    });
    expect(differences).to.deep.equal([['order-2 body.*'], ['order-2 body.total']]);
  });

  it('hides no field beside it, nor one beside the key', () => {
    const bodyOf = (x, n) => ({ total: x, [customers[n]]: 1, data: { id: n, due: x } });
    expect(reported(bodyOf, [], { key: 'body.data.id', events })).to.deep.equal([
      'order-4 body.data.due',
      'order-4 body.total',
    ]);
  });

  it('is compared although another in its map differs anyway, and can be ignored by either of its names', () => {
    let calls = 0;
    const bodyOf = (x) => ({ total: x, seen: { ann: 7 * ++calls, bob: x } });
    expect(reported(bodyOf)).to.deep.equal(['order-4 body.seen.*', 'order-4 body.total']);
    for (const name of ['body.seen', 'body.seen.bob', 'body.seen.*'])
      expect(reported(bodyOf, [name]), name).to.deep.equal(['order-4 body.total']);
  });
});

describe('a run that is compared across midnight', () => {
  /**
   * Midnight comes after so many events, counted over all runs. `bodyOf` gets the day, the event, and whether a fault
   * has hit it. The machine's own date changes only if `isSeen`.
   */
  async function compared(midnight, bodyOf, isSeen = false) {
    let [sent, runs] = [0, 0];
    const day = () => (sent > midnight ? 31 : 30);
    const run = (order, hit) => outputs(order, (n) => (sent++, bodyOf(day(), n, n === hit)));
    const compare = await ownReference(
      { lifecycle: { compare: { ignore: [] } }, workload: {} },
      [],
      async (_, order, take) => (runs++, take(run(order === 'reversed' ? inOrder.toReversed() : inOrder))),
      () => (isSeen ? day() : 0),
    );
    return [differing(await compare(run(inOrder, 5))), runs];
  }

  it('passes wherever midnight falls', async () => {
    const bodyOf = (day, n) => ({
      total: n,
      on: `2026-12-${day}`,
      lines: [{ sku: 'a', due: `${day} Dec 2026` }],
    });
    for (let midnight = 0; midnight <= 30; midnight++)
      expect((await compared(midnight, bodyOf))[0], `after ${midnight} events`).to.deep.equal([]);
  });

  it("passes with a date in any form, if the machine's date has changed", async () =>
    expect(await compared(18, (day) => ({ day }), true)).to.deep.equal([[], 4]));

  it('still fails a wrong date, and a wrong total beside a new date', async () => {
    const bodyOf = (day, n, isHit) => ({ total: isHit ? 0 : n, on: `${isHit ? 2027 : 2026}-12-${day}` });
    for (const midnight of [18, Infinity])
      expect(await compared(midnight, bodyOf)).to.deep.equal([['order-5 body.on', 'order-5 body.total'], 4]);
  });

  it('makes no further run for a difference that is not in a date', async () => {
    const bodyOf = (day, n, isHit) => ({ total: isHit ? 0 : n, on: `2026-12-${day}` });
    expect(await compared(Infinity, bodyOf)).to.deep.equal([['order-5 body.total'], 3]);
  });
});
