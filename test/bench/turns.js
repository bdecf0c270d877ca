export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];

const round = (value) => Number(value.toFixed(3));

export const spread = (values) => ({
  median: round(quantile(values, 0.5)),
  min: round(Math.min(...values)),
  max: round(Math.max(...values)),
});

/** Measures each side once a round, in an order that turns round each time. A first round only warms up. */
export async function byTurns(sides, rounds = 5) {
  const samples = [];
  for (let turn = 0; turn <= rounds; turn++) {
    const sample = {};
    for (const [name, measure] of turn % 2 ? Object.entries(sides) : Object.entries(sides).reverse())
      sample[name] = await measure();
    if (turn > 0) samples.push(sample);
  }
  return samples;
}
