// What `compose config --format json` prints. Only the keys that we read are listed, and the others pass through.
import { z } from 'zod';

const words = z.array(z.string()).nullish();
const number = z.coerce.number();

const mount = z.looseObject({
  type: z.string(),
  source: z.string().optional(),
  target: z.string(),
  read_only: z.boolean().optional(),
});

const publishedPort = z.looseObject({
  target: number,
  /** A number or a range. With none, the engine chooses. */
  published: z.coerce.string().optional(),
  protocol: z.string().default('tcp'),
});

const grants = z.array(z.looseObject({ source: z.string(), target: z.string().optional() })).default([]);

const service = z.looseObject({
  image: z.string().optional(),
  build: z
    .looseObject({
      context: z.string().default('.'),
      dockerfile: z.string().optional(),
      args: z.record(z.string(), z.string().nullable()).optional(),
      dockerfile_inline: z.string().optional(),
    })
    .optional(),
  platform: z.string().optional(),
  command: words,
  entrypoint: words,
  environment: z.record(z.string(), z.string().nullable()).default({}),
  depends_on: z
    .record(z.string(), z.looseObject({ condition: z.string(), required: z.boolean().default(true) }))
    .default({}),
  healthcheck: z.looseObject({ test: words, disable: z.boolean().optional() }).optional(),
  container_name: z.string().optional(),
  hostname: z.string().optional(),
  links: z.array(z.string()).default([]),
  network_mode: z.string().optional(),
  networks: z.record(z.string(), z.looseObject({ aliases: words }).nullable()).default({}),
  ports: z.array(publishedPort).default([]),
  expose: z.array(z.coerce.string()).default([]),
  volumes: z.array(mount).default([]),
  volumes_from: z.array(z.string()).default([]),
  configs: grants,
  secrets: grants,
  profiles: z.array(z.string()).default([]),
  restart: z.string().optional(),
  scale: number.optional(),
  deploy: z
    .looseObject({
      replicas: number.optional(),
      resources: z.unknown().optional(),
      restart_policy: z
        .looseObject({ condition: z.string().optional(), delay: z.string().optional() })
        .optional(),
    })
    .optional(),
});

const contents = z
  .record(
    z.string(),
    z.looseObject({
      file: z.string().optional(),
      content: z.string().optional(),
      environment: z.string().optional(),
    }),
  )
  .default({});

export const composeModel = z.object({
  name: z.string(),
  services: z.record(z.string(), service).default({}),
  networks: z.record(z.string(), z.looseObject({ internal: z.boolean().optional() }).nullable()).default({}),
  configs: contents,
  secrets: contents,
});

export type ComposeModel = z.output<typeof composeModel>;
export type Service = z.output<typeof service>;
export type Mount = z.output<typeof mount>;

export const isOnHostNetwork = (each: Service): boolean => each.network_mode === 'host';

export const restartsItself = ({ restart, deploy }: Service): boolean =>
  deploy?.restart_policy ? deploy.restart_policy.condition !== 'none' : (restart ?? 'no') !== 'no';

/** The TCP ports on which the file says that the service listens. */
export const portsOf = ({ ports, expose }: Service): number[] => [
  ...new Set([
    ...ports.flatMap(({ target, protocol }) => (protocol === 'tcp' ? target : [])),
    ...expose.flatMap((text) => (/^\d+(\/tcp)?$/.test(text) ? Number.parseInt(text) : [])),
  ]),
];

/** Every name by which other services can reach this one. */
export function hostNamesOf({ services }: ComposeModel, name: string): string[] {
  const own = services[name];
  const linked = Object.values(services)
    .flatMap(({ links }) => links.map((link) => link.split(':')))
    .flatMap(([target, alias]) => (target === name ? alias : undefined));
  const aliases = Object.values(own?.networks ?? {}).flatMap((network) => network?.aliases ?? []);
  return [
    ...new Set(
      [name, own?.container_name, own?.hostname, ...aliases, ...linked].flatMap((each) => each ?? []),
    ),
  ];
}

/** The variables and the build arguments of every service, and the password on a Redis server's command line. */
export const variablesOf = ({ services }: ComposeModel): [name: string, value: string][] =>
  Object.values(services).flatMap(({ environment, build, command }) => {
    const line = command?.join(' ') ?? '';
    const inCommand = { command: line, REDIS_PASSWORD: /--requirepass\s+(\S+)/.exec(line)?.[1] };
    return [environment, build?.args ?? {}, inCommand].flatMap((variables) =>
      Object.entries(variables).map(([name, value]): [string, string] => [name, value ?? '']),
    );
  });
