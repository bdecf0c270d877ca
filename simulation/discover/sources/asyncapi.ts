// Takes sample messages from the examples of an AsyncAPI document, of version 2 or 3.
import { parse, stringify } from 'lossless-json';
import { InputError } from '../../../base/errors.js';
import { YamlFile } from '../../../base/files/yaml-file.js';
import { quoted } from '../../../base/text.js';
import { isRecord } from '../../workload/samples/fields.js';
import type { Sample } from '../../workload/samples/samples.js';

type Node = Record<string, unknown>;

interface Operation {
  isReceived: boolean;
  address: string;
  channel: Node;
  messages: Node[];
  /** Its AMQP binding. */
  binding: Node;
}

const maxDepth = 20;

class Document {
  readonly root: Node;
  readonly #path: string;

  constructor(path: string, source: string) {
    this.#path = path;
    this.root = new YamlFile(source, path).value as Node;
  }

  /** Follows these names down from a node, and every `$ref` on the way. What is missing gives an empty node. */
  at(from: unknown, ...names: string[]): Node {
    let node = from;
    for (let depth = 0; isRecord(node) && typeof node.$ref === 'string'; depth++) {
      const { $ref } = node;
      if (!$ref.startsWith('#/') || depth === maxDepth)
        throw new InputError(
          `${this.#path}: Cannot follow the $ref ${quoted($ref)}. Bundle the document into one file.`,
        );
      const steps = $ref
        .slice(2)
        .split('/')
        .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
      node = steps.reduce<unknown>(
        (parent, step) => (isRecord(parent) ? parent[step] : undefined),
        this.root,
      );
    }
    if (!isRecord(node)) return {};
    const [name, ...rest] = names;
    return name === undefined ? node : this.at(node[name], ...rest);
  }

  children(from: unknown, ...names: string[]): [name: string, node: Node][] {
    return Object.entries(this.at(from, ...names)).map(([name, node]) => [name, this.at(node)]);
  }

  /** Builds a value from the examples in a schema. Undefined if a required field has none. */
  exampleOf(from: unknown, depth = 0): unknown {
    const schema = this.at(from);
    const stated = [schema.examples, schema.enum].flatMap((list) =>
      Array.isArray(list) ? (list.slice(0, 1) as unknown[]) : [],
    );
    const [own] = [schema.example, schema.const, ...stated, schema.default].filter(
      (value) => value !== undefined,
    );
    if (own !== undefined || depth === maxDepth) return own;
    if (schema.schema) return this.exampleOf(schema.schema, depth + 1);
    const item =
      schema.items === undefined ? undefined : this.exampleOf(schema.items, depth + 4 - (depth % 4));
    if (item !== undefined) return [item];
    const fields = this.children(schema, 'properties')
      .map(([name, field]): [string, unknown] => [name, this.exampleOf(field, depth + 4 - (depth % 4))])
      .filter(([, value]) => value !== undefined);
    const required = Array.isArray(schema.required) ? (schema.required as unknown[]) : [];
    const isWhole = fields.length > 0 && required.every((name) => fields.some(([own]) => own === name));
    return isWhole ? Object.fromEntries(fields) : undefined;
  }
}

const nodesOf = (named: [string, Node][]): Node[] => named.map(([, node]) => node);

/** In version 2, `publish` is what others publish, and so what the application receives. */
const operationsOfVersion2 = (document: Document): Operation[] =>
  document.children(document.root, 'channels').flatMap(([address, channel]) =>
    ['publish', 'subscribe']
      .filter((verb) => verb in channel)
      .map((verb) => {
        const message = document.at(channel, verb, 'message');
        const messages = message.oneOf ? nodesOf(document.children(message, 'oneOf')) : [message];
        return {
          isReceived: verb === 'publish',
          address,
          channel,
          messages,
          binding: document.at(channel, verb, 'bindings', 'amqp'),
        };
      }),
  );

const operationsOfVersion3 = (document: Document): Operation[] =>
  nodesOf(document.children(document.root, 'operations')).map((operation) => {
    const channel = document.at(operation, 'channel');
    const [id = ''] = document.children(document.root, 'channels').find(([, each]) => each === channel) ?? [];
    return {
      isReceived: operation.action === 'receive',
      address: typeof channel.address === 'string' ? channel.address : id,
      channel,
      messages: nodesOf(document.children(operation.messages ? operation : channel, 'messages')),
      binding: document.at(operation, 'bindings', 'amqp'),
    };
  });

function routeOf(
  document: Document,
  { address, channel, binding }: Operation,
): Pick<Sample, 'exchange' | 'routingKey'> {
  const amqp = document.at(channel, 'bindings', 'amqp');
  const [exchange, queue] = ['exchange', 'queue'].map((kind) => document.at(amqp, kind).name);
  const filled = address.replace(/\{([^{}]+)\}/g, (whole, name: string) => {
    const example = document.exampleOf(document.at(channel, 'parameters', name));
    return typeof example === 'string' ? example : whole;
  });
  if (amqp.is === 'queue' || typeof exchange !== 'string')
    return { exchange: '', routingKey: typeof queue === 'string' ? queue : filled };
  const [copyTo] = Array.isArray(binding.cc) ? (binding.cc as unknown[]) : [];
  return { exchange, routingKey: typeof copyTo === 'string' ? copyTo : filled };
}

/** YAML and JSON Lines have different types for numbers. */
const asJson = (value: unknown): unknown => parse(stringify(value) ?? 'null');

/** The examples of the messages that the application receives and does not send to itself. */
export function samplesFromAsyncApi(path: string, source: string): Sample[] {
  const document = new Document(path, source);
  const operations = (
    String(document.root.asyncapi).startsWith('2') ? operationsOfVersion2 : operationsOfVersion3
  )(document);
  const received = operations.filter(({ isReceived }) => isReceived);
  const fromOutside = received.filter(
    ({ address }) => !operations.some((other) => !other.isReceived && other.address === address),
  );
  const samples = (fromOutside.length > 0 ? fromOutside : received).flatMap((operation) =>
    operation.messages.flatMap((message) => {
      const stated = nodesOf(document.children(message, 'examples'));
      const examples =
        stated.length > 0
          ? stated
          : [{ payload: document.exampleOf(message.payload), headers: document.exampleOf(message.headers) }];
      const contentType = message.contentType ?? document.root.defaultContentType ?? 'application/json';
      return examples
        .filter(({ payload }) => payload !== undefined)
        .map(({ payload, headers }): Sample => ({
          ...routeOf(document, operation),
          ...(isRecord(headers) && { headers: asJson(headers) as Node }),
          properties: { contentType },
          ...(typeof payload === 'string' ? { text: payload } : { body: asJson(payload) }),
        }));
    }),
  );
  if (samples.length > 0) return samples;
  throw new InputError(
    received.length === 0
      ? `${path} has no operation in which the application receives a message, so there is nothing to send.`
      : `${path} has no example of a message that the application receives. Add examples to one, or give --drive or --samples.`,
  );
}
