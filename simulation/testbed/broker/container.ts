import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { until, withTimeout } from '../../../base/clock.js';
import { InputError, messageOf } from '../../../base/errors.js';
import { shovelPlugin } from '../../scenario/shovels.js';
import { containerLibrary } from '../compose/engine/library.js';
import { sweepSpec } from '../compose/engine/sweep.js';
import { PortClaims } from '../compose/plan/ports.js';
import type { Supervisor } from '../processes/supervisor.js';
import { type OwnBroker, ownBroker } from './broker.js';
import { checkPlugins, enabledPlugins } from './plugins.js';
import { HostTunnel, relayCommand, tunnelPort } from './host-tunnel.js';

const image = 'rabbitmq:4.2-management';
const [amqpPort, httpPort] = [5672, 15_672];
const startTimeoutMs = 120_000;
const label = 'dev.eventsim.broker';

export async function hasContainerEngine(): Promise<boolean> {
  const { getContainerRuntimeClient } = containerLibrary();
  return withTimeout(getContainerRuntimeClient(), 10_000, 'The container engine').then(
    () => true,
    () => false,
  );
}

/** The supervisor removes the container, also if we are killed and testcontainers' own reaper is switched off. */
export async function startContainer(
  supervisor: Supervisor,
  signal: AbortSignal,
  plugins: readonly string[] = [],
): Promise<OwnBroker> {
  const { GenericContainer, Wait, getContainerRuntimeClient } = containerLibrary();
  const client = await getContainerRuntimeClient();
  const claims = new PortClaims();
  // The engine would choose other ports each time that the container starts, so we choose them.
  const ports = { amqpPort: await claims.any(image), httpPort: await claims.any(image) };
  const tunnelPorts = plugins.includes(shovelPlugin)
    ? [{ container: tunnelPort, host: await claims.any(image) }]
    : [];
  let tunnel: HostTunnel | undefined;

  class LoopbackContainer extends GenericContainer {
    // The account is RabbitMQ's well-known one, and testcontainers would publish the ports on every interface.
    protected override beforeContainerCreated(): Promise<void> {
      const bindings = (this.hostConfig.PortBindings ?? {}) as Record<string, { HostIp?: string }[]>;
      for (const binding of Object.values(bindings).flat()) binding.HostIp = '127.0.0.1';
      claims.handOver(image);
      return Promise.resolve();
    }
  }

  const name = `eventsim-${randomBytes(6).toString('hex')}`;
  const { socketPath } = client.container.dockerode.modem as { socketPath?: unknown };
  const env = {
    ...process.env,
    ...(typeof socketPath === 'string' && { DOCKER_HOST: `unix://${socketPath}` }),
  };
  const remove = supervisor.ownUndo(
    sweepSpec(`${label}=${name}`, env, join(supervisor.temporaryFolder(), 'sweep.log')),
  );
  const stop = async (): Promise<void> => {
    tunnel?.close();
    await remove();
    claims.release();
  };
  const starting = new LoopbackContainer(image)
    .withLabels({ [label]: name })
    .withExposedPorts(
      { container: amqpPort, host: ports.amqpPort },
      { container: httpPort, host: ports.httpPort },
      ...tunnelPorts,
    )
    .withCopyContentToContainer([
      { content: enabledPlugins(plugins), target: '/etc/rabbitmq/enabled_plugins', mode: 0o644 },
    ])
    .withWaitStrategy(Wait.forLogMessage('Server startup complete'))
    .withStartupTimeout(startTimeoutMs)
    .start();
  const started = await withTimeout(starting, 900_000, 'It').catch(async (error: unknown) => {
    await stop();
    throw new InputError(
      `${image} did not start in a container: ${messageOf(error)}. Name another RabbitMQ with --broker.`,
    );
  });
  const container = client.container.getById(started.getId());
  async function startRelay(): Promise<void> {
    const [published] = tunnelPorts;
    if (!published) return;
    const running = container.exec({ Cmd: relayCommand }).then((exec) => exec.start({ Detach: true }));
    (await withTimeout(running, startTimeoutMs, `Starting a relay in ${image}`)).destroy();
    tunnel?.cut();
    tunnel ??= new HostTunnel(published.host);
  }

  try {
    // The node's log lists the plug-ins that have started, one a line.
    const log = await withTimeout(
      container.logs({ stdout: true, stderr: true }),
      startTimeoutMs,
      'Reading its log',
    );
    checkPlugins(plugins, log.toString().match(/(?<=\* )\w+/g) ?? undefined, image);
    await startRelay();
  } catch (error) {
    await stop();
    throw error;
  }

  async function bringBack(): Promise<void> {
    await withTimeout(container.start(), startTimeoutMs, `Starting ${image}`);
    await startRelay();
    const isUp = (): Promise<boolean> =>
      broker.request('GET', `health/checks/port-listener/${amqpPort}`).then(
        () => true,
        () => false,
      );
    if (!(await until(isUp, { timeoutMs: startTimeoutMs, everyMs: 200, signal })))
      throw new Error(`${image} did not come back within ${startTimeoutMs / 1000} s`);
  }

  const broker = ownBroker({ host: '127.0.0.1', ...ports, plugins }, `${image} in a container`, {
    stop,
    async takeDown(how) {
      const ending = (how === 'kill' ? container.kill() : container.stop({ t: 60 })).then(() =>
        container.wait(),
      );
      await withTimeout(ending, startTimeoutMs, `Stopping ${image}`);
      tunnel?.cut();
      return bringBack;
    },
  });
  return { ...broker, wayToHost: tunnel?.open.bind(tunnel) };
}
