import { resolve } from 'node:path';
import { parse } from 'dotenv';
import { z } from 'zod';
import { readTextFile } from '../../base/files/text-file.js';
import { text } from '../../base/files/yaml-fields.js';
import type { YamlFile } from '../../base/files/yaml-file.js';
import { withVariables } from './dependencies-section.js';

export type Variables = Record<string, string>;

/** A value may use another variable, as `${NAME}`. A bare `$` stays, since a password may have one. */
export function readEnvFile(path: string, adviceIfMissing: string): Variables {
  const variables: Variables = {};
  for (const [name, value] of Object.entries(parse(readTextFile(path, adviceIfMissing))))
    variables[name] = withVariables(value, { ...process.env, ...variables });
  return variables;
}

const stated = z.looseObject({
  system: z.looseObject({
    envFile: text,
    dependencies: z
      .record(z.string(), z.union([z.string(), z.looseObject({ url: z.string().optional() })]))
      .default({}),
  }),
});

/** The variables of a scenario's `system.envFile`. They are needed before the rest of the file can be checked. */
export function fileVariablesOf(file: YamlFile, folder: string): Variables {
  const envFile = stated.safeParse(file.value).data?.system.envFile;
  return envFile === undefined
    ? {}
    : readEnvFile(resolve(folder, envFile), "Give system.envFile as a path from the scenario's folder");
}

/** Wraps the schema of a scenario, so that these variables are first filled into the URL of each dependency. */
export function withFileVariables<Value>(schema: z.ZodType<Value>, variables: Variables): z.ZodType<Value> {
  // The file may name the user's own broker, and the run's takes its place.
  const { AMQP_URL: _url, AMQP_HOST: _host, AMQP_PORT: _port, ...own } = variables;
  return z.preprocess((value) => {
    const scenario = stated.safeParse(value).data;
    if (!scenario) return value;
    const { dependencies } = scenario.system;
    for (const [name, spec] of Object.entries(dependencies)) {
      if (typeof spec === 'string') dependencies[name] = withVariables(spec, own);
      else if (spec.url !== undefined) spec.url = withVariables(spec.url, own);
    }
    return scenario;
  }, schema);
}
