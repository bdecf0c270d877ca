import { z } from 'zod';
import { dependencyAddress, type DependencyProtocol } from '../../base/dependency-url.js';
import { InputError } from '../../base/errors.js';
import {
  addProblem,
  chooseSchema,
  hasKey,
  listOf,
  mapping,
  oneOf,
  text,
} from '../../base/files/yaml-fields.js';
import { port } from './compose-section.js';

export interface DependencySpec {
  /** It may still have `${AMQP_URL}`, `${AMQP_HOST}` or `${AMQP_PORT}` in it, which only a run can fill in. */
  url: string;
  protocol: DependencyProtocol;
  /** The variables in which the commands find it. */
  env: string[];
  /** For a service of the compose file. Its `url` is empty until a run has published it. */
  service?: { name: string; port: number | undefined };
}

const variable = text.pipe(
  z.string().regex(/^[A-Za-z_]\w*$/, 'Expected the name of a variable, such as DATABASE_URL.'),
);

/** What stands in for the run's broker while a URL is checked. */
const anyBroker = { AMQP_URL: 'amqp://127.0.0.1:5672', AMQP_HOST: '127.0.0.1', AMQP_PORT: '5672' };

export const withVariables = (url: string, variables: Partial<Record<string, string>>): string =>
  url.replace(/\$\{(\w+)\}/g, (whole, name: string) => variables[name] ?? whole);

const url = text.transform((stated, context) => {
  const own = withVariables(stated, {
    ...process.env,
    AMQP_URL: undefined,
    AMQP_HOST: undefined,
    AMQP_PORT: undefined,
  });
  const complete = withVariables(own, anyBroker);
  const [, unset] = /\$\{(\w+)\}/.exec(complete) ?? [];
  if (unset !== undefined) return addProblem(context, `The environment variable ${unset} is not set.`);
  try {
    return { url: own, protocol: dependencyAddress(complete).protocol };
  } catch (error) {
    if (error instanceof InputError) return addProblem(context, error.message);
    throw error;
  }
});

const protocolsByName: [RegExp, DependencyProtocol][] = [
  [/postgres|^pg/i, 'postgres'],
  [/mysql|maria/i, 'mysql'],
  [/redis|valkey/i, 'redis'],
  [/mongo/i, 'tcp'],
];

const ofService = mapping({
  service: text,
  protocol: oneOf('postgres', 'mysql', 'redis', 'http', 'tcp').optional(),
  port: port.optional(),
  env: listOf(variable).default([]),
}).transform((given, context): DependencySpec => {
  const protocol = given.protocol ?? protocolsByName.find(([pattern]) => pattern.test(given.service))?.[1];
  if (protocol === undefined)
    return addProblem(context, 'Add protocol: postgres, mysql, redis, http or tcp.');
  return { url: '', protocol, env: given.env, service: { name: given.service, port: given.port } };
});

const dependency = chooseSchema((value): z.ZodType<DependencySpec> =>
  hasKey(value, 'service')
    ? ofService
    : typeof value === 'object'
      ? mapping({ url, env: listOf(variable).default([]) }).transform((given) => ({
          ...given.url,
          env: given.env,
        }))
      : url.transform((given) => ({ ...given, env: [] })),
);

/** The start of the names of a dependency's variables: `ORDER_DB` for `order-db`, as in `ORDER_DB_PORT`. */
export const variablePrefixOf = (name: string): string => name.toUpperCase().replaceAll('-', '_');

const maxDependencies = 20;

export const dependenciesSection = z
  .record(z.string(), dependency)
  .superRefine((all, context) => {
    const prefixes = new Set(['AMQP', 'EVENTSIM']);
    const variables = new Set<string>();
    if (Object.keys(all).length > maxDependencies)
      addProblem(context, `There can be at most ${maxDependencies}.`);
    for (const [name, { env }] of Object.entries(all)) {
      const prefix = variablePrefixOf(name);
      if (!/^[A-Za-z][\w-]{0,39}$/.test(name))
        addProblem(context, 'Name it with at most 40 letters, digits, - and _, starting with a letter.', [
          name,
        ]);
      else if (prefixes.has(prefix))
        addProblem(context, `The variable ${prefix}_URL is taken. Choose another name.`, [name]);
      prefixes.add(prefix);
      for (const each of env)
        if (variables.size === variables.add(each).size)
          addProblem(context, `Another dependency sets ${each} too.`, [name, 'env']);
    }
  })
  .default({});
