import { expect } from 'chai';
import { fieldDigests } from '#dist/base/field-digests.js';
import { CleanRuns } from '#dist/simulation/run/outputs/clean-runs.js';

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

function cleanRuns(bodyOf, ignore = []) {
  const clean = new CleanRuns({ compare: { ignore } });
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
