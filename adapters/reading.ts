import { type BodyCodec, bodyCodec } from '../runtime/body-codec.js';
import { compile, type Expression, summaryOf } from '../runtime/expression.js';
import {
  groupFrom,
  keysFrom,
  type Message,
  MessageVariables,
  messageVariableTypes,
} from '../runtime/message-variables.js';
import type { NamedKey, Rules } from '../schemas/generated.js';
import { Flag } from '../schemas/observation.js';
import type { Topology } from '../schemas/topology.js';

/** What the rules make of a delivered message. */
export interface Reading {
  keys: string[] | undefined;
  matches: number;
  undecided: number;
  flags: number;
  detail: string;
  group: string;
}

const condition = (source: string): Expression => compile(source, messageVariableTypes, 'bool');
const byName = (keys: readonly NamedKey[] = []): Map<string, Expression> =>
  new Map(keys.map(({ name, key }) => [name, compile(key, messageVariableTypes)]));
const maxDetailLength = 200;

/** Evaluates a run's expressions where the message is, so that no body ever leaves the application. */
export class Reader {
  /** It has the rules of a run, and not just a key. */
  readonly isRuled: boolean;
  readonly #group: Expression | undefined;
  readonly #sources: readonly string[] | undefined;
  readonly #key: Expression | undefined;
  readonly #componentKeys: Map<string, Expression>;
  readonly #queueKeys: Map<string, Expression>;
  readonly #codecs: Map<string, BodyCodec>;
  readonly #valid: Expression | undefined;
  readonly #ends: ReadonlySet<string>;
  readonly #conditions: { component: string; bit: number; holds: Expression }[];
  readonly #topology: Topology;

  constructor(rules: Partial<Rules>, topology: Topology) {
    const ends = rules.endsAt?.flat() ?? [];
    this.#topology = topology;
    this.isRuled = rules.endsAt !== undefined;
    this.#group = rules.group ? compile(rules.group, messageVariableTypes) : undefined;
    this.#sources = rules.sources ?? undefined;
    this.#key = rules.key ? compile(rules.key, messageVariableTypes) : undefined;
    this.#componentKeys = byName(rules.componentKeys);
    this.#queueKeys = byName(rules.queueKeys);
    this.#codecs = new Map(rules.bodies?.map((format) => [format.queue, bodyCodec(format)]));
    this.#valid = rules.valid ? condition(rules.valid) : undefined;
    this.#ends = new Set(ends.map((place) => place.component));
    this.#conditions = [...ends, ...(rules.mayEndAt ?? [])].flatMap(({ component, where, bit }) =>
      where ? [{ component, bit, holds: condition(where) }] : [],
    );
  }

  /** Undefined for JSON. A publish has no queue. */
  codecOf(message: Message, queue: string): BodyCodec | undefined {
    return this.#codecs.get(queue || this.#queueAhead(message));
  }

  /** `keys` is undefined if no key expression finds a key in it. */
  readPublish(component: string, message: Message): Pick<Reading, 'keys' | 'group'> {
    const queue = this.#queueAhead(message);
    const variables = new MessageVariables(message, this.#codecs.get(queue));
    const group =
      this.#group && (this.#sources?.includes(component) ?? true) ? groupFrom(this.#group, variables) : '';
    return { keys: this.#keysIn(variables, component, queue), group };
  }

  read(component: string, queue: string, message: Message): Reading {
    const variables = new MessageVariables(message, this.#codecs.get(queue));
    const reading = {
      keys: this.#keysIn(variables, component, queue),
      matches: 0,
      undecided: 0,
      flags: this.isRuled ? Flag.ruled : 0,
      detail: '',
      group: this.#ends.has(component) ? groupFrom(this.#group, variables) : '',
    };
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
      if (answer !== true) reading.flags |= answer === false ? Flag.invalid : Flag.unchecked;
    }
    return reading;
  }

  /** The queue whose key or format applies to a publish. */
  #queueAhead(message: Message): string {
    const queues = this.#queueKeys.size + this.#codecs.size > 0 ? this.#topology.queuesOf(message) : [];
    return queues.find((name) => this.#queueKeys.has(name) || this.#codecs.has(name)) ?? '';
  }

  #keysIn(variables: object, component: string, queue: string): string[] | undefined {
    for (const key of [this.#queueKeys.get(queue), this.#componentKeys.get(component), this.#key]) {
      try {
        const keys = key && keysFrom(key(variables));
        if (keys?.length) return keys;
      } catch {
        // A component that renames the key gets it in one form and sends it in another.
      }
    }
    return undefined;
  }
}
