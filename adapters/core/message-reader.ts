import { type BodyCodec, bodyCodec } from '../../schemas/body-codec.js';
import { compile, type Expression, firstLineOfError } from '../../base/expressions/expression.js';
import { type FieldDigests, fieldDigests } from '../../base/field-digests.js';
import { compileKey, type KeyReader } from '../../base/messages/key-reader.js';
import {
  groupFrom,
  type Message,
  MessageVariables,
  messageVariableTypes,
} from '../../base/messages/message-variables.js';
import { writeEnvelope } from '../../rabbitmq/model/envelope.js';
import type { NamedKey, Rules } from '../../schemas/generated.js';
import { Flag } from '../../schemas/observation.js';
import type { Topology } from '../../rabbitmq/model/topology.js';
import { KeySearch } from './key-search.js';

/** What the rules of a run say about a delivered message. */
export interface MessageReading {
  keys: string[] | undefined;
  /** One bit for each `where` of an end that holds. `undecided` has a bit for each that could not be evaluated. */
  matches: number;
  undecided: number;
  flags: number;
  detail: string;
  group: string;
}

const condition = (source: string): Expression => compile(source, messageVariableTypes, 'bool');
const byName = (keys: readonly NamedKey[] = []): Map<string, KeyReader> =>
  new Map(keys.map(({ name, key }) => [name, compileKey(key)]));
const maxDetailLength = 200;

/** Returns the parts of a message to search for a key, or none if its body cannot be decoded. */
function partsOf(variables: MessageVariables): Record<string, unknown> {
  try {
    return { body: variables.body, headers: variables.headers, properties: variables.properties };
  } catch {
    return {};
  }
}

/** Returns undefined if the expression fails, and puts the reason in the reading. */
function evaluate(expression: Expression, variables: MessageVariables, reading: MessageReading): unknown {
  try {
    return expression(variables);
  } catch (error) {
    reading.detail = firstLineOfError(error).slice(0, maxDetailLength);
    return undefined;
  }
}

/** Evaluates a run's expressions where the message is, so that no body ever leaves the application. */
export class MessageReader {
  /** True if it has the rules of a run, and false if it has at most the key expression from the settings. */
  readonly hasRunRules: boolean;
  readonly #group: Expression | undefined;
  readonly #sources: readonly string[] | undefined;
  readonly #key: KeyReader | undefined;
  readonly #componentKeys: Map<string, KeyReader>;
  readonly #queueKeys: Map<string, KeyReader>;
  readonly #codecs: Map<string, BodyCodec>;
  readonly #valid: Expression | undefined;
  readonly #ends: ReadonlySet<string>;
  readonly #conditions: { component: string; bit: number; holds: Expression }[];
  readonly #topology: Topology;
  readonly #search: KeySearch | undefined;

  /** `knownKeys` are some of the run's keys, if they are known ahead. */
  constructor(rules: Partial<Rules>, topology: Topology, knownKeys: readonly string[] = []) {
    const ends = rules.endsAt?.flat() ?? [];
    this.#topology = topology;
    this.hasRunRules = rules.endsAt !== undefined;
    this.#group = rules.group ? compile(rules.group, messageVariableTypes) : undefined;
    this.#sources = rules.sources ?? undefined;
    this.#key = rules.key ? compileKey(rules.key) : undefined;
    this.#search = this.hasRunRules && rules.key ? new KeySearch(knownKeys, rules.key) : undefined;
    this.#componentKeys = byName(rules.componentKeys);
    this.#queueKeys = byName(rules.queueKeys);
    this.#codecs = new Map(rules.bodies?.map((format) => [format.queue, bodyCodec(format)]));
    this.#valid = rules.valid ? condition(rules.valid) : undefined;
    this.#ends = new Set(ends.map((place) => place.component));
    this.#conditions = [...ends, ...(rules.mayEndAt ?? [])].flatMap(({ component, where, bit }) =>
      where ? [{ component, bit, holds: condition(where) }] : [],
    );
  }

  /** Returns the codec for a message's body, or undefined for JSON. For a publish, `queue` is empty. */
  codecOf(message: Message, queue: string): BodyCodec | undefined {
    return this.#codecs.get(queue || this.#queueAhead(message));
  }

  /**
   * `keys` is undefined if no key expression finds a key in the message. `keyField` then names a field that holds one,
   * if any does.
   */
  readPublish(
    component: string,
    message: Message,
  ): Pick<MessageReading, 'keys' | 'group'> & { keyField: string } {
    const queue = this.#queueAhead(message);
    const variables = new MessageVariables(message, this.#codecs.get(queue));
    const group =
      this.#group && (this.#sources?.includes(component) ?? true) ? groupFrom(this.#group, variables) : '';
    const keys = this.#keysIn(variables, component, queue);
    return { keys, group, keyField: this.#search?.fieldIn(component, keys, () => partsOf(variables)) ?? '' };
  }

  envelopeOf({ exchange, properties }: Message): ReturnType<typeof writeEnvelope> {
    return writeEnvelope(exchange, properties, this.#topology.conditions);
  }

  read(component: string, queue: string, message: Message): MessageReading {
    const variables = new MessageVariables(message, this.#codecs.get(queue));
    const reading = {
      keys: this.#keysIn(variables, component, queue),
      matches: 0,
      undecided: 0,
      flags: this.hasRunRules ? Flag.ruled : 0,
      detail: '',
      group: this.#ends.has(component) ? groupFrom(this.#group, variables) : '',
    };
    for (const { component: place, bit, holds } of this.#conditions) {
      const answer = place === component && evaluate(holds, variables, reading);
      if (answer === undefined) reading.undecided |= 1 << bit;
      else if (answer) reading.matches |= 1 << bit;
    }
    if (this.#valid && this.#ends.has(component)) {
      const answer = evaluate(this.#valid, variables, reading);
      if (answer !== true) reading.flags |= answer === false ? Flag.invalid : Flag.unchecked;
    }
    return reading;
  }

  isEnd(component: string): boolean {
    return this.#ends.has(component);
  }

  fieldsOf(queue: string, message: Message): FieldDigests {
    const { body = message.content } = partsOf(new MessageVariables(message, this.#codecs.get(queue)));
    return fieldDigests('body', body);
  }

  /** Notes the keys of a delivery, to look for them in what is sent on. */
  learnKeys(keys: readonly string[]): void {
    this.#search?.learn(keys);
  }

  /**
   * Returns a queue that a publish will be routed to and that has a key or a body format of its own, if there is one.
   */
  #queueAhead(message: Message): string {
    if (this.#queueKeys.size + this.#codecs.size === 0) return '';
    const { exchange, routingKey } = message;
    const queues = this.#topology.queuesOf({
      exchange,
      routingKey,
      envelope: this.envelopeOf(message).detail,
    });
    return queues.find((name) => this.#queueKeys.has(name) || this.#codecs.has(name)) ?? '';
  }

  /** Each expression is tried in turn, since a component that renames the key receives it in one form and sends it in another. */
  #keysIn(variables: MessageVariables, component: string, queue: string): string[] | undefined {
    return (
      this.#queueKeys.get(queue)?.(variables) ??
      this.#componentKeys.get(component)?.(variables) ??
      this.#key?.(variables)
    );
  }
}
