// Removes what a run has made in the container engine. It is a program so that the supervisor can run it after the
// Simulation was killed. Its argument is a label, and DOCKER_HOST names the engine.
import type { ContainerInfo } from 'dockerode';
import { until } from '../../../../base/clock.js';
import { messageOf } from '../../../../base/errors.js';
import { containerLibrary } from './library.js';

const [label = ''] = process.argv.slice(2);
if (!/=eventsim-\w+$/.test(label)) throw new Error('It removes only what EventSim has made.');
const { Docker } = containerLibrary();
const api = new Docker();
const filters = { label: [label] };
let problem = '';
let emptyRounds = 0;

const settle = (removals: Promise<unknown>[]): Promise<unknown> =>
  Promise.all(removals.map((removal) => removal.catch((error: unknown) => (problem = messageOf(error)))));

async function remove({ Id, State }: ContainerInfo): Promise<void> {
  const container = api.getContainer(Id);
  // Asked only to remove a container, podman gives it ten seconds to stop.
  if (State === 'paused') await container.unpause().catch(() => {});
  if (State === 'paused' || State === 'running') await container.kill().catch(() => {});
  await container.remove({ force: true, v: true });
}

async function isClean(): Promise<boolean> {
  const containers = await api.listContainers({ all: true, filters });
  await settle(containers.map(remove));
  const [networks, { Volumes }] = await Promise.all([
    api.listNetworks({ filters }),
    api.listVolumes({ filters }),
  ]);
  const others = [
    ...networks.map(({ Id }) => api.getNetwork(Id)),
    ...(Volumes ?? []).map(({ Name }) => api.getVolume(Name)),
  ];
  await settle(others.map((each) => each.remove()));
  emptyRounds = containers.length + others.length === 0 ? emptyRounds + 1 : 0;
  // The engine may still be making something that a killed compose had asked for, so we look twice.
  return emptyRounds >= 2;
}

const tried = (): Promise<boolean> =>
  isClean().catch((error: unknown) => {
    // A listing can fail while a container goes away. An engine that is gone does not come back in time.
    if (/ENOENT|ECONNREFUSED/.test((problem = messageOf(error)))) throw error;
    return false;
  });

if (!(await until(tried, { timeoutMs: 50_000, everyMs: 100 }))) throw new Error(problem);
