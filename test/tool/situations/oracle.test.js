import { deserialize, serialize } from 'node:v8';
import { expect } from 'chai';
import fc from 'fast-check';
import { relationOf, relations } from '#dist/tool/situations/operators/allen.js';
import { detect, detectorFor } from '../../support/detect.js';

const holdsIn = (numRuns, ...parts) => fc.assert(fc.property(...parts), { seed: 7, numRuns });
const holds = (...parts) => holdsIn(100, ...parts);
const upTo = (max, min = 0) => fc.integer({ min, max });
const end = 1000;

/** Generates events in order of time. With a `leastGap` of 0, several may have the same time. */
const streams = (leastGap, maxLength = 30) =>
  fc
    .array(
      fc.record({
        gap: upTo(6, leastGap),
        k: fc.constantFrom('x', 'y'),
        c: fc.constantFrom('a', 'b', 'c'),
        v: upTo(9, -9),
        age: upTo(8),
      }),
      { minLength: 1, maxLength, size: 'max' },
    )
    .map((steps) => {
      let time = 10;
      return steps.map(({ gap, age, ...rest }, n) => ({
        ...rest,
        n,
        time: (time += gap),
        start: time - age,
      }));
    });

const values = {
  count: 'count()',
  distinct: 'distinct(v)',
  sum: 'sum(v)',
  mean: 'mean(v)',
  min: 'min(v)',
  max: 'max(v)',
  stddev: 'stddev(v)',
  p50: 'percentile(v, 50)',
  p90: 'percentile(v, 90)',
  first: 'first(v)',
  last: 'last(v)',
};

function summaryOf(events) {
  const all = events.map(({ v }) => v);
  const sorted = all.toSorted((a, b) => a - b);
  const sum = all.reduce((a, b) => a + b, 0);
  const mean = sum / all.length;
  const rank = (percent) => sorted.find((_, index) => (index + 1) * 100 >= percent * all.length);
  const stddev =
    all.length > 1
      ? Math.sqrt(all.reduce((total, v) => total + (v - mean) ** 2, 0) / (all.length - 1))
      : null;
  return {
    count: all.length,
    distinct: new Set(all).size,
    sum,
    mean,
    min: sorted[0],
    max: sorted.at(-1),
    stddev,
    p50: rank(50),
    p90: rank(90),
    first: all[0],
    last: all.at(-1),
  };
}

const row = (k, time, own) =>
  JSON.stringify([k, time, own], (_, value) =>
    typeof value === 'number' ? Number(value.toFixed(6)) : value,
  );
const rows = (found) => found.map(({ key, time, values: own }) => row(key.k, time, own));
const times = Array.from({ length: 250 }, (_, time) => time);
const byKey = (events, read) =>
  ['x', 'y'].flatMap((k) =>
    read(
      events.filter((event) => event.k === k),
      k,
    ),
  );
const same = (actual, expected) => void expect(actual.toSorted()).to.deep.equal(expected.toSorted());
const windowed = (window, events, rest) =>
  detect({ rules: { own: { by: 'k', window, values, ...rest } } }, events, end);

describe('windows, against brute force', () => {
  it('tumbling, and sliding with every', () => {
    holds(streams(0), upTo(12, 1), upTo(12, 1), fc.boolean(), (events, size, hop, hops) => {
      const found = windowed(
        hops ? { sliding: `${size}ms`, every: `${hop}ms` } : { tumbling: `${size}ms` },
        events,
      );
      const expected = byKey(events, (own, k) =>
        times
          .filter((time) => time % (hops ? hop : size) === 0)
          .flatMap((time) => {
            const inside = own.filter((event) => event.time >= time - size && event.time < time);
            return inside.length > 0 ? [row(k, time, summaryOf(inside))] : [];
          }),
      );
      same(rows(found), expected);
    });
  });

  it('by length', () => {
    holds(streams(0), upTo(6, 1), (events, length) => {
      const expected = byKey(events, (own, k) =>
        own.map(({ time }, index) =>
          row(k, time, summaryOf(own.slice(Math.max(0, index + 1 - length), index + 1))),
        ),
      );
      same(rows(windowed({ length }, events)), expected);
    });
  });

  it('sliding with having is active just while it is true', () => {
    holds(streams(0), upTo(15, 1), (events, size) => {
      const found = windowed({ sliding: `${size}ms` }, events, { having: 'mean > 1.0 && count > 1' });
      byKey(events, (own, k) => {
        const isActive = (time) =>
          found.findLast((each) => each.key.k === k && each.time <= time)?.phase === 'begin';
        const isTrue = (time) => {
          const { mean, count } = summaryOf(
            own.filter((event) => event.time > time - size && event.time <= time),
          );
          return mean > 1 && count > 1;
        };
        return expect(times.filter(isActive)).to.deep.equal(times.filter(isTrue));
      });
    });
  });

  it('holds for, and silent', () => {
    holds(streams(1), upTo(12, 1), (events, span) => {
      const phases = (window) =>
        detect({ rules: { own: { by: 'k', window } } }, events, end).map(({ key, phase, time }) =>
          row(key.k, time, phase),
        );
      const lasting = (k, since, until) =>
        until - since > span
          ? [row(k, since + span, 'begin'), ...(until < end ? [row(k, until, 'end')] : [])]
          : [];
      const held = byKey(events, (own, k) =>
        own.flatMap(({ v, time }, index) =>
          v > -4 && !(own[index - 1]?.v > -4)
            ? lasting(k, time, own.slice(index).find((event) => event.v <= -4)?.time ?? end)
            : [],
        ),
      );
      same(phases({ holds: 'v > -4', for: `${span}ms` }), held);
      same(
        phases({ silent: `${span}ms` }),
        byKey(events, (own, k) =>
          own.flatMap(({ time }, index) => lasting(k, time, own[index + 1]?.time ?? end)),
        ),
      );
    });
  });

  it('percentiles of a window of thousands', () => {
    const events = fc.sample(upTo(1e6), { seed: 1, numRuns: 6000 }).map((v, time) => ({ v, time, k: 'x' }));
    const found = detect({ rules: { own: { by: 'k', window: { length: 3000 }, values } } }, events);
    for (const last of [1500, 3000, 4444, 5999])
      expect(rows([found[last]])).to.deep.equal([
        row('x', last, summaryOf(events.slice(Math.max(0, last - 2999), last + 1))),
      ]);
  });
});

const letters = fc.constantFrom('a', 'b', 'c');
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const patterns = fc.record({
  steps: fc.array(
    fc.record({
      cs: fc.uniqueArray(letters, { minLength: 1, maxLength: 2 }),
      rises: fc.boolean(),
      most: upTo(2, 1),
      take: fc.constantFrom('first', 'any', 'next'),
      order: fc.constantFrom('weak', 'strong'),
      unless: maybe(letters),
      after: maybe(upTo(4)),
      within: maybe(upTo(15, 4)),
    }),
    { minLength: 1, maxLength: 3 },
  ),
  absent: maybe(letters),
  within: upTo(40, 5),
});

const ms = (count) => (count === undefined ? undefined : `${count}ms`);
const quietMs = 7;

const fileFor = ({ steps, absent, within }, rest) => ({
  inputs: { events: { start: 'start' } },
  limits: { matches: 100_000 },
  rules: {
    own: {
      by: 'k',
      within: ms(within),
      pattern: [
        { as: 'head', where: "c == 'a'" },
        ...steps.flatMap(({ cs, rises, most, take, order, unless, after, within: own }) => {
          const atoms = cs.map((c) => ({ where: `c == '${c}'${rises ? ' && v > head.v' : ''}` }));
          return [
            ...(unless ? [{ not: `c == '${unless}'` }] : []),
            {
              ...(atoms[1] ? { anyOf: atoms } : atoms[0]),
              times: `1..${most}`,
              take,
              order,
              after: ms(after),
              within: ms(own),
            },
          ];
        }),
        ...(absent ? [{ not: `c == '${absent}'`, within: ms(quietMs) }] : []),
      ],
    },
  },
  ...rest,
});

/**
 * Finds the matches by brute force, trying every way to continue from the events chosen so far. No two events may
 * have the same time.
 */
function* matches(pattern, own, chosen, index = 0, count = 0) {
  const [step, last, [head]] = [pattern.steps[index], chosen.at(-1), chosen];
  const later = own.filter(({ time }) => time > last.time);
  if (!step) {
    if (!later.some(({ c, time }) => c === pattern.absent && time <= last.time + quietMs)) yield chosen;
    return;
  }
  const fits = ({ c, v, time, start }) =>
    step.cs.includes(c) &&
    (!step.rises || v > head.v) &&
    time - last.time >= (step.after ?? 0) &&
    time - last.time <= (step.within ?? end) &&
    time - head.time <= pattern.within &&
    (step.order === 'weak' || start > last.time);
  for (const [at, event] of later.entries()) {
    const between = later.slice(0, at);
    const isChosen = { first: !between.some(fits), any: true, next: at === 0 }[step.take];
    if (!fits(event) || !isChosen || (count === 0 && between.some(({ c }) => c === step.unless))) continue;
    yield* matches(pattern, own, [...chosen, event], index + 1);
    if (count + 1 < step.most) yield* matches(pattern, own, [...chosen, event], index, count + 1);
  }
}

describe('patterns, against brute force', () => {
  it('finds every match, and no other', () => {
    let total = 0;
    holdsIn(1000, streams(1), patterns, (events, pattern) => {
      const expected = byKey(events, (own) =>
        own.flatMap((head) => (head.c === 'a' ? [...matches(pattern, own, [head])] : [])),
      );
      total += expected.length;
      const found = detect(fileFor(pattern), events, end);
      same(
        found.map(({ causes }) => causes.map(({ event }) => event.n).join()),
        expected.map((match) => match.map(({ n }) => n).join()),
      );
      expect(new Set(found.map(({ id }) => id)).size).to.equal(found.length);
    });
    expect(total).to.be.above(300);
  });

  it('with overlap: skip, takes as many events as a repeating step can', () => {
    let longer = 0;
    const shapes = fc.record({
      least: upTo(3, 1),
      more: upTo(3),
      tail: fc.constantFrom('', 'b', 'bc', 'bb'),
    });
    holdsIn(1000, streams(1, 60), shapes, (events, { least, more, tail }) => {
      const is = (c) => `c == '${c}'`;
      const pattern = [{ where: is('a'), times: `${least}..${least + more}` }, ...tail.split('').map(is)];
      // As in Siddhi, the repeating step collects until the next step is met. As the last step, it ends at its least.
      const expected = byKey(events, (own) => {
        const all = [];
        let [taken, met] = [[], []];
        for (const event of own) {
          if (taken.length >= least && event.c === tail[met.length]) met.push(event);
          else if (event.c === 'a' && met.length === 0 && taken.length < least + more) taken.push(event);
          if (taken.length < least || met.length < tail.length) continue;
          longer += Number(taken.length > least);
          all.push([...taken, ...met].map(({ n }) => n).join());
          [taken, met] = [[], []];
        }
        return all;
      });
      const found = detect({ rules: { own: { by: 'k', overlap: 'skip', pattern } } }, events, end);
      same(
        found.map(({ causes }) => causes.map(({ event }) => event.n).join()),
        expected,
      );
    });
    expect(longer).to.be.above(300);
  });

  it('with overlap: skip, reports true matches that share no event, and none that could be longer', () => {
    let total = 0;
    holdsIn(1000, streams(1), patterns, (events, pattern) => {
      const file = fileFor(pattern);
      file.rules.own.overlap = 'skip';
      const found = detect(file, events, end);
      byKey(events, (own, k) => {
        const all = own
          .flatMap((head) => (head.c === 'a' ? [...matches(pattern, own, [head])] : []))
          .map((match) => match.map(({ n }) => n));
        const reported = found
          .filter(({ key }) => key.k === k)
          .map(({ causes }) => causes.map(({ event }) => event.n));
        total += reported.length;
        expect(reported.length > 0).to.equal(all.length > 0);
        expect(all).to.include.deep.members(reported);
        expect(reported.flat()).to.deep.equal([...new Set(reported.flat())].toSorted((a, b) => a - b));
        for (const match of reported) {
          const isLonger = (other) => other.length > match.length && match.every((n) => other.includes(n));
          const isRival = (other) => other[0] === match[0] && other.at(-1) === match.at(-1);
          expect(all.filter(isRival).filter(isLonger)).to.deep.equal([]);
        }
        return [];
      });
    });
    expect(total).to.be.above(200);
  });

  it('pairs each event with the first of the other kind, in either order', () => {
    holds(streams(1), upTo(20, 1), (events, within) => {
      const found = detect(
        { rules: { own: { within: ms(within), pattern: [{ allOf: ["c == 'a'", "c == 'b'"] }] } } },
        events,
        end,
      );
      const own = events.filter(({ c }) => c !== 'c');
      const pairs = own.map((event) => [
        event,
        own.find(({ c, time }) => c !== event.c && time > event.time && time <= event.time + within),
      ]);
      same(
        found.map(({ causes }) => causes.map(({ event }) => event.n).join()),
        pairs.flatMap(([a, b]) => (b ? [`${a.n},${b.n}`] : [])),
      );
    });
  });

  it("names Allen's relation by its definition", () => {
    const spans = times.slice(0, 5).flatMap((time) => times.slice(0, time).map((start) => ({ start, time })));
    const definitions = {
      before: (a, b) => a.time < b.start,
      meets: (a, b) => a.time === b.start,
      overlaps: (a, b) => a.start < b.start && b.start < a.time && a.time < b.time,
      starts: (a, b) => a.start === b.start && a.time < b.time,
      during: (a, b) => b.start < a.start && a.time < b.time,
      finishes: (a, b) => b.start < a.start && a.time === b.time,
      equals: (a, b) => a.start === b.start && a.time === b.time,
    };
    const inverses = {
      after: 'before',
      metBy: 'meets',
      overlappedBy: 'overlaps',
      startedBy: 'starts',
      contains: 'during',
      finishedBy: 'finishes',
    };
    for (const [a, b] of spans.flatMap((one) => spans.map((other) => [one, other])))
      expect([relationOf(a, b)]).to.deep.equal(
        relations.filter((name) => definitions[name]?.(a, b) ?? definitions[inverses[name]](b, a)),
      );
  });
});

describe('a rule set of every kind', () => {
  const mixed = (pattern) => {
    const file = fileFor(pattern, { detection: 'guaranteed', lateness: '10ms' });
    Object.assign(file.rules, {
      cut: { by: 'k', window: { tumbling: '7ms' }, values },
      high: { by: 'k', window: { sliding: '9ms' }, values, having: 'sum > 3.0' },
      calm: { by: 'k', window: { holds: 'v < 5', for: '3ms' } },
      longest: { ...file.rules.own, overlap: 'skip' },
      both: { when: 'high && !calm' },
      met: { relation: { a: 'high', is: relations, b: 'calm' } },
    });
    return file;
  };

  it('is not changed by disorder within the lateness, when guaranteed', () => {
    holds(
      streams(0),
      patterns,
      fc.array(upTo(10), { minLength: 30, maxLength: 30 }),
      (events, pattern, delays) => {
        const shuffled = events.toSorted(
          (a, b) => a.time + delays[a.n] - (b.time + delays[b.n]) || b.n - a.n,
        );
        expect(detect(mixed(pattern), shuffled, end)).to.deep.equal(detect(mixed(pattern), events, end));
      },
    );
  });

  it('goes on from a checkpoint at any point as if it had never stopped', () => {
    holds(streams(0), patterns, upTo(30), (events, pattern, cut) => {
      const first = detectorFor(mixed(pattern));
      first.feed(events.slice(0, cut));
      const second = detectorFor(mixed(pattern), deserialize(serialize(first.detector.state)));
      second.feed(events.slice(cut));
      second.detector.finish(end);
      expect([...first.found, ...second.found]).to.deep.equal(detect(mixed(pattern), events, end));
    });
  });
});
