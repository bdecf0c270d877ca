import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from 'yaml';
import type { z } from 'zod';
import { InputError, messageOf } from '../errors.js';
import { isDeeperThan } from '../nesting.js';
import { hintOnSpaces, plain, quoted } from '../text.js';
import { plainIssues } from './plain-issues.js';

export interface Problem {
  path: PropertyKey[];
  message: string;
}

const maxProblemsShown = 10;
const maxBytes = 2 ** 20;
const maxDepth = 100;
const tooDeep = `It is nested more than ${maxDepth} deep.`;

/**
 * A user's YAML file. It remembers where each value stands, so that every mistake can be reported with its file and
 * line. Mistakes are thrown together as one InputError, which has a line for each.
 */
export class YamlFile {
  readonly value: unknown;
  readonly #path: string;
  readonly #lines = new LineCounter();
  readonly #document: Document;

  constructor(text: string, path: string) {
    if (Buffer.byteLength(text) > maxBytes)
      throw new InputError(`${path} is larger than 1 MiB, which is the most for a YAML file.`);
    const source = text.replace(/\r\n?/g, '\n');
    this.#path = path;
    this.#document = parseDocument(source, {
      lineCounter: this.#lines,
      prettyErrors: false,
      merge: true,
      // The library's check for repeated keys takes minutes on a large mapping, so `structureProblemIn` does it.
      uniqueKeys: false,
    });
    const [syntax] = [...this.#document.errors, ...this.#document.warnings];
    if (syntax) {
      const line = source.split('\n')[this.#lines.linePos(syntax.pos[0]).line - 1];
      const hint = hintOnSpaces(line) || (line?.includes('${') ? ' Put a value with ${…} in quotes.' : '');
      const message = syntax.code === 'RESOURCE_EXHAUSTION' ? tooDeep : `${syntax.message}.${hint}`;
      throw this.#failure([{ offset: syntax.pos[0], message }]);
    }
    const problem = structureProblemIn(this.#document);
    if (problem) throw this.#failure([problem]);
    keepDigits(this.#document);
    try {
      this.value = this.#document.toJS() ?? {};
    } catch (error) {
      throw this.#failure([{ offset: 0, message: messageOf(error) }]);
    }
    if (isDeeperThan(this.value, maxDepth)) throw this.#failure([{ offset: 0, message: tooDeep }]);
  }

  /** Checks the file's contents against a schema, and returns them as the schema parses them. */
  as<Value>(schema: z.ZodType<Value>): Value {
    const result = schema.safeParse(this.value, plainIssues);
    if (!result.success) throw this.#located(problemsOf(result.error.issues));
    return result.data;
  }

  /** Throws an InputError that lists these problems, if there are any. */
  refuse(problems: readonly Problem[]): void {
    if (problems.length > 0) throw this.#located(problems);
  }

  /** Where the value at this path stands, as `file:line`. */
  placeOf(path: readonly PropertyKey[]): string {
    return `${this.#path}:${this.#lines.linePos(offsetOf(this.#document, path)).line}`;
  }

  #located(problems: readonly Problem[]): InputError {
    return this.#failure(
      problems.map(({ path, message }) => ({
        offset: offsetOf(this.#document, path),
        message: [label(path), message].filter(Boolean).join(': '),
      })),
    );
  }

  #failure(problems: { offset: number; message: string }[]): InputError {
    const shown = problems.toSorted((a, b) => a.offset - b.offset).slice(0, maxProblemsShown);
    return new InputError(
      shown
        .map(({ offset, message }) => `${this.#path}:${this.#lines.linePos(offset).line}: ${plain(message)}`)
        .join('\n'),
    );
  }
}

/** Finds the first key that a mapping has twice, or the first collection that is nested too deeply. */
function structureProblemIn(document: Document): { offset: number; message: string } | undefined {
  let problem: { offset: number; message: string } | undefined;
  visit(document, {
    Collection(_key, node, parents) {
      // Each level of mappings adds two parents to a node: the mapping and its key-value pair.
      if (parents.length > 2 * maxDepth) problem = { offset: node.range?.[0] ?? 0, message: tooDeep };
      const seen = new Set<string>();
      for (const { key } of isMap(node) ? node.items : []) {
        if (!isScalar(key) || key.source === '<<') continue;
        const name = key.source ?? '';
        if (seen.has(name))
          problem ??= {
            offset: key.range?.[0] ?? 0,
            message: `Map keys must be unique, and ${quoted(name)} is here twice.`,
          };
        seen.add(name);
      }
      return problem && visit.BREAK;
    },
  });
  return problem;
}

/**
 * Keeps numbers as they were written where that matters. YAML would turn `007` into 7, round an id of 19 digits,
 * and turn version 1.10 into 1.1.
 */
function keepDigits(document: Document): void {
  visit(document, {
    Scalar(_key, node, parents) {
      const { value, source = '' } = node;
      if (typeof value !== 'number') return;
      const keys = parents.flatMap((parent) =>
        'key' in parent && isScalar(parent.key) ? [parent.key.value] : [],
      );
      const isText =
        keys[0] === 'systemVersion' ||
        (keys[0] === 'system' && (keys.includes('env') || keys.includes('version')));
      if (isText || /^0\d+$/.test(source)) node.value = source;
      else if (/^-?\d+$/.test(source) && String(value) !== source) node.value = BigInt(source);
    },
  });
}

export function problemsOf(issues: readonly z.core.$ZodIssue[]): Problem[] {
  const misspelt = issues.filter((issue) => issue.code === 'unrecognized_keys');
  return issues.flatMap((issue): Problem[] => {
    const { path, message } = issue;
    if (issue.code === 'unrecognized_keys') return [{ path: [...path, ...issue.keys.slice(0, 1)], message }];
    // A misspelt key also makes the right key look missing. Only the misspelling is reported.
    if (issue.code === 'custom' && misspelt.some((other) => label(other.path) === label(path))) return [];
    if (issue.input === null && issue.code !== 'custom') return [{ path, message: 'It has no value.' }];
    if (issue.code === 'invalid_type' && issue.expected === 'number' && /^\d+$/.test(String(issue.input)))
      return [{ path, message: 'Write the number with no quotes, and no zeros before it.' }];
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

/** The offset in the file of the value at this path. If there is no such value, it is that of its nearest parent. */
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
