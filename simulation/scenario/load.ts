import { dirname, parse, resolve } from 'node:path';
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from 'yaml';
import type { z } from 'zod';
import { InputError, messageOf } from '../../runtime/errors.js';
import { plain } from '../../runtime/text.js';
import { readTextFile } from '../../runtime/text-file.js';
import { bodyFormatsOf } from './body-formats.js';
import { readDefinitions } from './definitions.js';
import { type Problem, referenceProblems } from './references.js';
import { type Scenario, scenarioFile } from './scenario.js';

const maxProblemsShown = 10;

export const loadScenario = (path: string): Scenario =>
  parseScenario(readTextFile(path).replace(/\r\n?/g, '\n'), path);

/** Throws an InputError with a line for each mistake. */
export function parseScenario(source: string, path: string): Scenario {
  const lines = new LineCounter();
  const document = parseDocument(source, { lineCounter: lines, prettyErrors: false, merge: true });
  const failure = (problems: { offset: number; message: string }[]): InputError => {
    const shown = problems.toSorted((a, b) => a.offset - b.offset).slice(0, maxProblemsShown);
    const texts = shown.map(
      ({ offset, message }) => `${path}:${lines.linePos(offset).line}: ${plain(message)}`,
    );
    return new InputError(texts.join('\n'));
  };
  const located = (problems: Problem[]): InputError =>
    failure(
      problems.map((problem) => ({
        offset: offsetOf(document, problem.path),
        message: [label(problem.path), problem.message].filter(Boolean).join(': '),
      })),
    );

  const [syntax] = [...document.errors, ...document.warnings];
  if (syntax) {
    const hint = source.split('\n')[lines.linePos(syntax.pos[0]).line - 1]?.includes('${')
      ? ' Put a value with ${…} in quotes.'
      : '';
    throw failure([{ offset: syntax.pos[0], message: `${syntax.message}.${hint}` }]);
  }
  keepDigits(document);
  let value: unknown;
  try {
    value = document.toJS() ?? {};
  } catch (error) {
    throw failure([{ offset: 0, message: messageOf(error) }]);
  }
  const result = scenarioFile.safeParse(value, { reportInput: true });
  if (!result.success) throw located(problemsOf(result.error.issues));
  const problems = referenceProblems(result.data);
  if (problems.length > 0) throw located(problems);
  const { name = parse(path).name, system } = result.data;
  const folder = dirname(resolve(path));
  const definitions =
    system.definitions === undefined ? undefined : readDefinitions(resolve(folder, system.definitions));
  return { ...result.data, name, folder, definitions, bodyFormats: bodyFormatsOf(system, folder) };
}

/** YAML would turn `007` into 7, round a 19-digit id, and make version 1.10 into 1.1. */
function keepDigits(document: Document): void {
  visit(document, {
    Scalar(_key, node, parents) {
      const { value, source = '' } = node;
      if (typeof value !== 'number' || String(value) === source) return;
      const keys = parents.flatMap((parent) =>
        'key' in parent && isScalar(parent.key) ? [parent.key.value] : [],
      );
      const isText = keys[0] === 'system' && (keys.includes('env') || keys.includes('version'));
      if (isText || /^0\d+$/.test(source)) node.value = source;
      else if (/^-?\d+$/.test(source)) node.value = BigInt(source);
    },
  });
}

function problemsOf(issues: readonly z.core.$ZodIssue[]): Problem[] {
  const misspelt = issues.filter((issue) => issue.code === 'unrecognized_keys');
  return issues.flatMap((issue): Problem[] => {
    const { path, message } = issue;
    if (issue.code === 'unrecognized_keys') return [{ path: [...path, ...issue.keys.slice(0, 1)], message }];
    // A misspelt key is one mistake, not also a missing key.
    if (issue.code === 'custom' && misspelt.some((other) => label(other.path) === label(path))) return [];
    if (issue.input !== undefined || issue.code === 'custom') return [{ path, message }];
    const isExplained = misspelt.some((other) => other.message.includes(`"${String(path.at(-1))}"?`));
    return isExplained ? [] : [{ path, message: 'It is missing.' }];
  });
}

const label = (path: readonly PropertyKey[]): string =>
  path
    .slice(0, path.includes('anyOf') ? path.indexOf('anyOf') : undefined)
    .map((part) => (typeof part === 'number' ? `[${part}]` : `.${String(part)}`))
    .join('')
    .slice(1);

/** Where the path leads, or as far as it goes. */
function offsetOf(document: Document, path: readonly PropertyKey[]): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const part of path) {
    // A list of one may be written without its brackets.
    if (part === 0 && !isSeq(node)) continue;
    const pair = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && String(key.value) === part)
      : undefined;
    node = isSeq(node) && typeof part === 'number' ? node.items[part] : pair?.value;
    const mark = pair?.key ?? node;
    if (!isNode(mark)) break;
    offset = mark.range?.[0] ?? offset;
  }
  return offset;
}
