import { withTimeout } from '../../../base/clock.js';
import { type OwnBroker, ownBroker } from './broker.js';

const image = 'rabbitmq:4.2-management';
const [amqpPort, httpPort] = [5672, 15_672];

export async function hasContainerEngine(): Promise<boolean> {
  const { getContainerRuntimeClient } = await import('testcontainers');
  return withTimeout(getContainerRuntimeClient(), 10_000, 'The container engine').then(
    () => true,
    () => false,
  );
}

/** If we are killed, testcontainers' own reaper removes the container. */
export async function startContainer(): Promise<OwnBroker> {
  const { GenericContainer, Wait } = await import('testcontainers');

  class LoopbackContainer extends GenericContainer {
    // The account is RabbitMQ's well-known one, and testcontainers would publish the ports on every interface.
    protected override beforeContainerCreated(): Promise<void> {
      const bindings = (this.hostConfig.PortBindings ?? {}) as Record<string, { HostIp?: string }[]>;
      for (const binding of Object.values(bindings).flat()) binding.HostIp = '127.0.0.1';
      return Promise.resolve();
    }
  }

  const starting = new LoopbackContainer(image)
    .withExposedPorts(amqpPort, httpPort)
    .withWaitStrategy(Wait.forLogMessage('Server startup complete'))
    .withStartupTimeout(120_000)
    .start();
  const container = await withTimeout(starting, 900_000, `Starting ${image}`);
  const ports = { amqpPort: container.getMappedPort(amqpPort), httpPort: container.getMappedPort(httpPort) };
  const control = async (command: string): Promise<void> => {
    const { exitCode, output } = await withTimeout(
      container.exec(['rabbitmqctl', command]),
      120_000,
      command,
    );
    if (exitCode !== 0) throw new Error(`rabbitmqctl ${command} failed: ${output}`);
  };
  return ownBroker({ host: '127.0.0.1', ...ports }, `${image} in a container`, {
    async stop() {
      await container.stop();
    },
    // A container that is started again gets other ports, so only the application inside it goes down.
    async takeDown(how) {
      if (how === 'kill') throw new Error('a broker in a container can be stopped, but not killed');
      await control('stop_app');
      return () => control('start_app');
    },
  });
}
