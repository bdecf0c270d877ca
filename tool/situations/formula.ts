import {
  compile,
  EvaluationError,
  type Expression,
  expressionProblem,
  namesIn,
  firstLineOfError,
} from '../../base/expressions/expression.js';
import { nearest, quoted } from '../../base/text.js';
import type { Fields } from './event.js';

/**
 * The variable that holds the whole event. It is needed for a field whose name is not an identifier, and for
 * `has(it.field)`.
 */
const whole = 'it';

const variablesOf = (source: string): Record<string, string> =>
  Object.fromEntries(namesIn(source).map((name) => [name, 'dyn']));

/**
 * Says what is wrong with a rule's expression, or returns undefined. If `known` is given, it may read only those
 * fields.
 */
export function formulaProblem(source: string, type?: 'bool', known?: readonly string[]): string | undefined {
  const stray = known && namesIn(source).find((name) => name !== whole && !known.includes(name));
  if (stray !== undefined) return `There is no ${quoted(stray)} here.${nearest(stray, known ?? [])}`;
  const problem = expressionProblem(source, variablesOf(source), type);
  const keyword = /(?<![.\w"'])(type|bytes|list|map|int|string|double|bool)(?![\w"'(])/.exec(
    source.replace(/"[^"]*"|'[^']*'/g, ''),
  )?.[1];
  return keyword === undefined ? problem : `${keyword} is a reserved word in CEL. Write ${whole}.${keyword}.`;
}

/**
 * An expression over the fields of an event. If it can't be evaluated for an event, it gives undefined instead of
 * throwing, and counts the failure so that the detector can report it.
 */
export class Formula {
  readonly source: string;
  readonly names: readonly string[];
  /** The number of evaluations that gave a value. */
  answers = 0;
  failures = 0;
  /** The number of failures that had another cause than a missing value, such as text where a number belongs. */
  typeErrors = 0;
  lastFailure = '';
  readonly #path: string[] | undefined;
  readonly #evaluate: Expression;
  /**
   * The fields without which the expression can't be true or have a value. Checking for them first is much faster
   * than letting the evaluation throw. The list is empty if the expression has alternatives, such as `a || b`.
   */
  readonly #needs: readonly string[];
  readonly #readsWhole: boolean;

  constructor(source: string, type?: 'bool') {
    this.source = source;
    this.names = namesIn(source);
    this.#readsWhole = this.names.includes(whole);
    this.#evaluate = compile(source, variablesOf(source), type);
    this.#path =
      !type && !this.#readsWhole && this.names.length > 0 && /^[a-z_]\w*(\.[a-z_]\w*)*$/i.test(source)
        ? source.split('.')
        : undefined;
    this.#needs =
      /\|\||\?|!\s*\(/.test(source) || (!type && source.includes('&&'))
        ? []
        : this.names.filter((name) => name !== whole);
  }

  /**
   * Evaluates the expression. The names in `bound` hide fields of the same name. With `evaluatesIfMissing`, it is
   * evaluated even if a field is missing, so that `false && missing` gives false and not undefined.
   */
  of(fields: Fields, bound?: Fields, evaluatesIfMissing = false): unknown {
    const variables = bound || this.#readsWhole ? { ...fields, ...bound, [whole]: fields } : fields;
    if (this.#path) {
      let value: unknown = variables;
      for (const name of this.#path) {
        if (typeof value !== 'object' || value === null || !Object.hasOwn(value, name))
          return this.#fail(`there is no ${name}`);
        value = (value as Fields)[name];
      }
      this.answers++;
      return value;
    }
    for (const name of this.#needs)
      if (variables[name] === undefined && !evaluatesIfMissing) return this.#fail(`there is no ${name}`);
    try {
      const value = this.#evaluate(variables);
      this.answers++;
      return typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : value;
    } catch (error) {
      return this.#fail(firstLineOfError(error), !(error instanceof EvaluationError && error.isMissingValue));
    }
  }

  number(fields: Fields): number | undefined {
    const value = this.of(fields);
    if (typeof value === 'number' && Number.isFinite(value)) return value;
    if (typeof value === 'bigint') return Number(value);
    if (value === undefined || value === null) return undefined;
    this.answers--;
    return this.#fail('it is not a number', true);
  }

  #fail(reason: string, isTypeError = false): undefined {
    this.failures++;
    if (isTypeError) this.typeErrors++;
    if (isTypeError || this.typeErrors === 0) this.lastFailure = reason;
    return undefined;
  }
}
