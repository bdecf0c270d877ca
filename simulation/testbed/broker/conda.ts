import { mkdirSync, renameSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { InputError } from '../../../base/errors.js';
import { endOfLog } from '../processes/log-file.js';
import { describeExit, type Supervisor } from '../processes/supervisor.js';
import { findProgram } from './installation.js';

const version = '4.2';
const installTimeoutMs = 900_000;

export const cachedBin = (cacheDir: string): string => join(cacheDir, `rabbitmq-${version}`, 'bin');

export const findConda = (): string | undefined =>
  ['micromamba', 'mamba', 'conda'].map((name) => findProgram(name)).find(Boolean);

/** A conda prefix can't be moved, so a link to it is made last. An install cut short is never found. */
export async function installFromConda(
  conda: string,
  cacheDir: string,
  supervisor: Supervisor,
  signal: AbortSignal,
): Promise<void> {
  mkdirSync(cacheDir, { recursive: true });
  const folder = supervisor.temporaryFolder(cacheDir, 'conda-');
  const log = join(folder, 'install.log');
  const args = [
    'create',
    '--yes',
    '--prefix',
    join(folder, 'env'),
    '--override-channels',
    '--channel',
    'conda-forge',
  ];
  const spec = {
    command: conda,
    args: [...args, `rabbitmq-server=${version}`],
    cwd: folder,
    env: process.env,
    log,
  };
  const exit = await supervisor.run({ ...spec, graceMs: 2000 }, installTimeoutMs, signal);
  if (exit?.code !== 0) {
    throw new InputError(
      `Installing RabbitMQ failed: ${basename(conda)} ${describeExit(exit)}. ${endOfLog(log)}`,
    );
  }
  supervisor.keepFolder(folder);
  symlinkSync(join(basename(folder), 'env'), join(folder, 'link'));
  renameSync(join(folder, 'link'), join(cachedBin(cacheDir), '..'));
}
