import { execFile } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { z } from 'zod';
import { InputError, messageOf } from '../../../../base/errors.js';
import { redact } from '../../../../base/secrets.js';
import { plain } from '../../../../base/text.js';
import type { Mask } from '../../processes/capped-log.js';
import type { ProcessSpec } from '../../processes/supervisor-protocol.js';
import { type ComposeModel, composeModel } from './compose-model.js';

/** The program, and the arguments that come before compose's own. */
export type ComposeCli = readonly [command: string, ...args: string[]];

const candidates: ComposeCli[] = [['docker', 'compose'], ['docker-compose'], ['podman', 'compose']];
const timeoutMs = 60_000;

/** For a command that only prints something, and starts nothing that could outlive it. */
export async function outputOf([command, ...args]: ComposeCli): Promise<string> {
  const options = { timeout: timeoutMs, killSignal: 'SIGKILL', maxBuffer: 2 ** 26 } as const;
  return (await promisify(execFile)(command, args, options)).stdout;
}

export async function findComposeCli(): Promise<ComposeCli> {
  for (const cli of candidates) {
    const version = await outputOf([...cli, 'version']).catch(() => '');
    // Version 1 spells its name in lower case. Neither it nor podman-compose can print the file as JSON.
    if (version.includes('Docker Compose')) return cli;
  }
  throw new InputError(
    'A compose file needs Docker Compose 2 or later, and neither `docker compose` nor `docker-compose` is that. Install it. It works with podman too.',
  );
}

/** Has compose merge the files and fill in their variables. The result may hold secrets. It needs no engine. */
export async function readCompose(cli: ComposeCli, paths: readonly string[]): Promise<ComposeModel> {
  const missing = paths.find((path) => !existsSync(path));
  if (missing !== undefined) throw new InputError(`There is no compose file ${missing}.`);
  const files = paths.flatMap((path) => ['--file', path]);
  const json = await outputOf([...cli, ...files, '--profile', '*', 'config', '--format', 'json']).catch(
    (error: unknown) => {
      const said = z.object({ stderr: z.string() }).safeParse(error).data?.stderr.trim() || messageOf(error);
      throw new InputError(
        `Compose could not read ${paths.join(' and ')}: ${plain(redact(said.split('\n').at(-1) ?? ''))}`,
      );
    },
  );
  // Compose doubles each $ in what it prints, so that it can read that again.
  const result = composeModel.safeParse(JSON.parse(json.replaceAll('$$', '$')));
  if (result.success) return result.data;
  throw new InputError(
    `Compose gave ${paths.join(' and ')} a form that EventSim can't read:\n${z.prettifyError(result.error)}`,
  );
}

/** Writes a compose file in which nothing is taken for a variable. It may hold secrets, so only its owner can read it. */
export function writeCompose(path: string, file: object): void {
  const literal = (_: string, value: unknown): unknown =>
    typeof value === 'string' ? value.replaceAll('$', () => '$$') : value;
  writeFileSync(path, JSON.stringify(file, literal), { mode: 0o600 });
}

/** A process that runs compose on a file of our own, with its log beside that file. */
export const composeSpec = (
  [command, ...first]: ComposeCli,
  engineHost: string,
  file: string,
  args: string[],
  masks: readonly Mask[],
): ProcessSpec => ({
  command,
  args: [...first, '--file', file, ...args],
  cwd: dirname(file),
  env: { ...process.env, DOCKER_HOST: engineHost, DOCKER_CONTEXT: undefined, COMPOSE_ENV_FILES: undefined },
  log: `${file}.log`,
  masks,
  graceMs: 0,
});
