import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './files.js';

const names = readdirSync(join(root, 'docs'), { recursive: true }).filter((name) => name.endsWith('.md'));

export const pages = new Map(
  ['README.md', ...names.map((name) => `docs/${name}`)].map((page) => [
    page,
    readFileSync(join(root, page), 'utf8'),
  ]),
);

/** Every block of code in the manual, named like `docs/reference/faults.md yaml 1`. */
export const blocks = new Map(
  [...pages].flatMap(([page, text]) => {
    const counts = {};
    return [...text.matchAll(/^```(\w*)\n([^]*?)^```/gm)]
      .filter(([, language]) => language !== 'text')
      .map(([, language, code]) => {
        counts[language] = (counts[language] ?? 0) + 1;
        return [`${page} ${language} ${counts[language]}`, code];
      });
  }),
);

/** The lines of an output, without the times and the counts that depend on timing. */
export const steadyLines = (text) =>
  text
    .replaceAll(/[\d.]+ m?s\b/g, 'TIME')
    .replaceAll(/ \(\d+ (recovered|late)[^)]*\)/g, '')
    .replaceAll(/\d+ (?=in flight|unknown lifecycles|redelivered)/g, 'N ')
    .split('\n')
    .filter(Boolean);
