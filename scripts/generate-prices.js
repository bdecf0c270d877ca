// Writes the example's made-up prices: two random walks that share part of each step.
import { writeFileSync } from 'node:fs';
import { draw } from '#dist/base/draw.js';

const step = (series, n) => (draw(series, String(n)) - 0.5) / 50;

let [x, y] = [100, 40];
const rows = Array.from({ length: 1000 }, (_, index) => {
  const n = index + 1;
  x *= 1 + step('both', n) + step('x', n) / 2;
  y *= 1 + step('both', n) + step('y', n) / 2;
  return `${JSON.stringify({ n, x: Number(x.toFixed(2)), y: Number(y.toFixed(2)) })}\n`;
});
writeFileSync(new URL('../sut-example/correlation/generated-prices.jsonl', import.meta.url), rows.join(''));
