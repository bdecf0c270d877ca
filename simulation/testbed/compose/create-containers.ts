import { rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { until } from '../../../base/clock.js';
import { InputError } from '../../../base/errors.js';
import type { Mask } from '../processes/capped-log.js';
import type { Cleanup } from '../processes/cleanup.js';
import { endOfLog } from '../processes/log-file.js';
import { describeExit, type Supervisor } from '../processes/supervisor.js';
import { Container } from './engine/container.js';
import { ask, type Engine } from './engine/engine.js';
import { projectLabel, sweepSpec } from './engine/sweep.js';
import { composeSpec } from './file/compose-cli.js';
import type { FolderCopy } from './plan/mounts.js';
import type { ComposeProject } from './plan/project.js';

export interface Creation {
  project: ComposeProject;
  /** The name of the run's own compose project, and the path of its file. */
  name: string;
  file: string;
  masks: readonly Mask[];
  supervisor: Supervisor;
  cleanup: Cleanup;
  signal: AbortSignal;
  warn: (line: string) => void;
}

export interface Listed {
  id: string;
  service: string;
  addresses: string[];
}

const timeoutMs = 300_000;

export async function listContainers({ api }: Engine, name: string, all: boolean): Promise<Listed[]> {
  const filters = { label: [`${projectLabel}=${name}`] };
  const containers = await ask('list its containers', api.listContainers({ all, filters }));
  return containers.map(({ Id, Labels, NetworkSettings }) => ({
    id: Id,
    service: Labels['com.docker.compose.service'] ?? '',
    addresses: Object.values(NetworkSettings.Networks ?? {}).flatMap(({ IPAddress }) => IPAddress || []),
  }));
}

/** Has compose make the run's containers, and starts none. From now on they are removed at the end, even if we are killed. */
export async function createContainers(creation: Creation): Promise<Map<string, Container>> {
  const { project, name, file, masks, supervisor, cleanup, signal, warn } = creation;
  const { cli, engine } = project;
  const env = { ...process.env, DOCKER_HOST: engine.host };
  const spec = composeSpec(cli, engine.host, file, ['--project-name', name, 'create', '--no-build'], masks);
  const sweep = sweepSpec(`${projectLabel}=${name}`, env, join(dirname(file), 'sweep.log'));
  signal.throwIfAborted();
  const compose = supervisor.spawn(spec);
  const remove = supervisor.ownUndo(sweep, compose);
  cleanup.add(async () => {
    if ((await remove())?.code !== 0)
      warn(
        `Some containers may be left. Remove them with: docker compose --project-name ${name} down --volumes`,
      );
  });
  await until(() => compose.exit !== undefined, { timeoutMs, everyMs: 10, signal });
  if (compose.exit?.code !== 0)
    throw new InputError(
      `The containers could not be made: compose ${describeExit(compose.exit)}. ${endOfLog(spec.log)}`,
    );
  const listed = await listContainers(engine, name, true);
  return new Map(listed.map(({ id, service }) => [service, new Container(engine, id, service)]));
}

/** Fills the volume that has taken the place of a bind-mounted folder. */
export async function copyFolder(
  { source, target, hidden }: FolderCopy,
  container: Container,
  { file, supervisor, signal }: Creation,
): Promise<void> {
  const [archive, log] = [join(dirname(file), 'copy.tar'), join(dirname(file), 'tar.log')];
  const skipped = [...hidden, '.git', '.eventsim'].map((path) => `--exclude=./${path}`);
  const args = ['-cf', archive, ...skipped, '-C', source, '.'];
  // Without this variable, the tar of macOS adds a file of attributes beside each file.
  const env = { ...process.env, COPYFILE_DISABLE: '1' };
  const exit = await supervisor.run(
    { command: 'tar', args, cwd: source, env, log, graceMs: 0 },
    timeoutMs,
    signal,
  );
  // GNU tar exits with 1 if a file changed while it was read.
  if (exit?.code !== 0 && !(exit?.code === 1 && process.platform === 'linux'))
    throw new InputError(
      `${source} could not be copied for the service ${container.service}: tar ${describeExit(exit)}. If the service only reads it, mount it with :ro. ${endOfLog(log)}`,
    );
  await container.unpack(archive, target);
  rmSync(archive);
}
