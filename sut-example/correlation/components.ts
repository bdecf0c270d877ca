import { appendFileSync } from 'node:fs';
import type { Join } from './join.js';
import type { Handler } from './modes.js';
import { agree, converted, correlation, extend, type PairMoments, type PricePair } from './moments.js';
import type { PriceStore } from './store.js';
import { inputs, type Name } from './topology.js';

export interface Resources {
  store: PriceStore;
  join: Join;
  resultsFile: string;
  /** The exchange rate from y's currency to the local one. Converting y does not change the correlation r. */
  rate: number;
}

interface Value {
  n: number;
  value: number;
}

export function handlers({ store, join, resultsFile, rate }: Resources): Record<Name, Handler> {
  /** The moments up to and including a pair whose y has already been converted to the local currency. */
  const localMoments = ({ n, x, y }: PricePair): PairMoments =>
    extend(converted(store.before(n), rate), x, y);

  const mapping =
    (compute: (pair: PricePair) => object): Handler =>
    (body, _from, send) =>
      send({ n: (body as PricePair).n, ...compute(body as PricePair) });

  const joining =
    (
      name: 'DevProd' | 'Compare' | 'Corr',
      combine: (first: number, second: number) => object | undefined,
    ): Handler =>
    async (body, from, send) => {
      const { n, value } = body as Value;
      const halves = join.add(n, from, value);
      const [first, second] = inputs[name].map((input) => halves[input]);
      if (first === undefined || second === undefined) return;
      const result = combine(first, second);
      if (result) await send({ n, ...result });
      join.forget(n);
    };

  return {
    Receiver: mapping(({ x, y }) => ({ x, y })),
    XStdDev: mapping(({ n, x, y }) => ({ value: Math.sqrt(extend(store.before(n), x, y).xx) })),
    YCurrency: mapping(({ x, y }) => ({ x, y: y * rate })),
    YStdDev: mapping((pair) => ({ value: Math.sqrt(localMoments(pair).yy) })),
    DevProd: joining('DevProd', (xDeviation, yDeviation) => ({ value: xDeviation * yDeviation })),
    Dev: mapping((pair) => {
      const { xx, yy } = localMoments(pair);
      return { value: Math.sqrt(xx * yy) };
    }),
    Compare: joining('Compare', (product, direct) =>
      agree(product, direct) ? { value: product } : undefined,
    ),
    DBRec: mapping(({ n, x, y }) => ({ x, y, earlier: store.before(n) })),
    Cov: mapping((pair) => {
      const { earlier, x, y } = pair as PricePair & { earlier: PairMoments };
      return { value: extend(converted(earlier, rate), x, y * rate).xy };
    }),
    Corr: joining('Corr', (deviations, covariance) => ({ r: correlation(covariance, deviations) })),
    // The result for pair n is always the same, so a line that is written twice does no harm.
    Output: (body) => appendFileSync(resultsFile, `${JSON.stringify(body)}\n`),
  };
}
