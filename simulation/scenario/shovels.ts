import type { Definitions } from './definitions.js';

/** A dynamic shovel of a definitions file. */
export interface ShovelSpec {
  name: string;
  /** The file's options, without the URIs and the protocols. The broker checks them. */
  options: Record<string, unknown>;
  source: { queue: string | undefined; exchange: string | undefined; key: string };
  /** A queue is given as its route through the default exchange. What is undefined is kept from each message. */
  destination: { exchange: string | undefined; key: string | undefined };
  /** Its URIs name two brokers, or two vhosts. */
  joinsVhosts: boolean;
  /** Why no run can set it up. */
  obstacle: string | undefined;
}

export const shovelPlugin = 'rabbitmq_shovel';
/** A `local` shovel has the same options, and skips the network. A run puts the proxy in between all the same. */
const protocols: unknown[] = [undefined, 'amqp091', 'local'];

const textOf = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);
const urisIn = (value: unknown): unknown[] => [value ?? []].flat();

function specOf({ name, value }: Definitions['parameters'][number]): ShovelSpec {
  const {
    'src-uri': from,
    'dest-uri': to,
    'src-protocol': reads,
    'dest-protocol': writes,
    ...options
  } = value;
  const [sources, destinations] = [urisIn(from), urisIn(to)];
  const queue = textOf(options['dest-queue']);
  const lacking = sources.length === 0 ? 'src-uri' : destinations.length === 0 ? 'dest-uri' : undefined;
  return {
    name,
    options,
    source: {
      queue: textOf(options['src-queue']),
      exchange: textOf(options['src-exchange']),
      key: textOf(options['src-exchange-key']) ?? '',
    },
    destination:
      queue === undefined
        ? { exchange: textOf(options['dest-exchange']), key: textOf(options['dest-exchange-key']) }
        : { exchange: '', key: queue },
    joinsVhosts: !sources.some((uri) => destinations.includes(uri)),
    obstacle: [reads, writes].every((protocol) => protocols.includes(protocol))
      ? lacking && `it has no ${lacking}`
      : 'it does not use AMQP 0-9-1',
  };
}

/** Of two with the same name the later counts, as when RabbitMQ imports them. */
export function shovelsIn(definitions: Definitions | undefined): ShovelSpec[] {
  const shovels = definitions?.parameters.filter(({ component }) => component === 'shovel') ?? [];
  return [...new Map(shovels.map((shovel) => [shovel.name, specOf(shovel)])).values()];
}

interface WithPlugins {
  system: { isRunning: boolean; broker: { plugins?: string[] | undefined } };
  definitions: Definitions | undefined;
}

/** The scenario with the shovel plug-in, if its definitions need that. */
export function withShovelPlugin<Given extends WithPlugins>(scenario: Given): Given {
  const { system, definitions } = scenario;
  if (system.isRunning || shovelsIn(definitions).every(({ obstacle }) => obstacle !== undefined))
    return scenario;
  const plugins = [...new Set([...(system.broker.plugins ?? []), shovelPlugin])];
  return { ...scenario, system: { ...system, broker: { ...system.broker, plugins } } };
}
