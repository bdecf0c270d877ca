import { draw } from '../../../base/draw.js';

/** With the most events of a workload added, a number from this range still fits a 32-bit column. */
const numbers = { least: 100_000_000, span: 2_000_000_000 };
const tailLength = 12;

/**
 * Makes a value in the form of `old`, for the `n`th event. A UUID, an ObjectId or a ULID gets new last characters, and
 * anything else a new last number. Values with one `salt` differ for each `n`, and all but surely from those of another.
 */
export function freshValue(old: string, salt: string, n: number): string {
  if (
    /^[\w-]{8,}[A-Za-z\d]{12}$/.test(old) &&
    (/[A-Za-z]/.test(old.slice(-tailLength)) || (/^[\da-f-]{24,}$/i.test(old) && /\D/.test(old)))
  ) {
    const tail = ((Math.floor(draw(salt, 'tail') * 16 ** tailLength) + n) % 16 ** tailLength).toString(16);
    const cased = /[a-z]/.test(old) ? tail : tail.toUpperCase();
    return old.slice(0, -tailLength) + cased.padStart(tailLength, '0');
  }
  const number = String(numbers.least + Math.floor(draw(salt, 'number') * numbers.span) + n);
  // The domain of an e-mail address is kept.
  const [, own = '', domain = ''] = /^(.*?)(@[\w.-]+)?$/s.exec(old) ?? [];
  const last = [...own.matchAll(/\d+/g)].at(-1);
  if (!last) return `${own}-${number}${domain}`;
  const [digits] = last;
  const replaced = digits.slice(0, -number.length) + number;
  return own.slice(0, last.index) + replaced + own.slice(last.index + digits.length) + domain;
}
