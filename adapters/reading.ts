import { compile, type Expression, summaryOf } from '../runtime/expression.js';
import {
  keysFrom,
  type Message,
  MessageVariables,
  messageVariableTypes,
} from '../runtime/message-variables.js';
import type { Rules } from '../schemas/generated.js';
import { Flag } from '../schemas/observation.js';

/** What the rules make of a delivered message. */
export interface Reading {
  keys: string[] | undefined;
  matches: number;
  undecided: number;
  flags: number;
  detail: string;
}

const condition = (source: string): Expression => compile(source, messageVariableTypes, 'bool');
const maxDetailLength = 200;

/** Evaluates a run's expressions where the message is, so that no body ever leaves the application. */
export class Reader {
  readonly #key: Expression | undefined;
  readonly #valid: Expression | undefined;
  readonly #ends: ReadonlySet<string>;
  readonly #conditions: { component: string; bit: number; holds: Expression }[];

  constructor(rules?: Rules) {
    const ends = rules?.endsAt.flat() ?? [];
    this.#key = rules?.key ? compile(rules.key, messageVariableTypes) : undefined;
    this.#valid = rules?.valid ? condition(rules.valid) : undefined;
    this.#ends = new Set(ends.map((place) => place.component));
    this.#conditions = [...ends, ...(rules?.mayEndAt ?? [])].flatMap(({ component, where, bit }) =>
      where ? [{ component, bit, holds: condition(where) }] : [],
    );
  }

  /** Undefined if there is no key expression, or this message has no key. */
  keysOf(message: Message): string[] | undefined {
    return this.#key && this.#keysIn(new MessageVariables(message));
  }

  read(component: string, message: Message): Reading {
    const variables = new MessageVariables(message);
    const reading = { keys: this.#keysIn(variables), matches: 0, undecided: 0, flags: 0, detail: '' };
    const ask = (expression: Expression): unknown => {
      try {
        return expression(variables);
      } catch (error) {
        reading.detail = summaryOf(error).slice(0, maxDetailLength);
        return undefined;
      }
    };
    for (const { component: place, bit, holds } of this.#conditions) {
      const answer = place === component && ask(holds);
      if (answer === undefined) reading.undecided |= 1 << bit;
      else if (answer) reading.matches |= 1 << bit;
    }
    if (this.#valid && this.#ends.has(component)) {
      const answer = ask(this.#valid);
      if (answer !== true) reading.flags = answer === false ? Flag.invalid : Flag.unchecked;
    }
    return reading;
  }

  #keysIn(variables: object): string[] | undefined {
    try {
      const keys = this.#key && keysFrom(this.#key(variables));
      return keys?.length ? keys : undefined;
    } catch {
      return undefined;
    }
  }
}
