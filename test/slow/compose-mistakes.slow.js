import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { shopFolder, startShop } from '../support/compose-shop.js';

describe('a scenario with a compose file exits with 2, and says why, for', () => {
  let shop, engine;
  before(async () => ({ engine } = shop = await startShop()));
  after(() => shop?.stop());
  afterEach(async () => expect(await engine.contents()).to.deep.equal([]));

  const mistakes = {
    'no such service': [
      { scenario: ({ system }) => (system.components.worker.service = 'wroker') },
      /no service "wroker". Did you mean "worker"/,
    ],
    'no such file': [
      { scenario: ({ system }) => (system.compose.file = 'other.yaml') },
      /There is no compose file .*other.yaml/,
    ],
    'a file that compose refuses': [
      { compose: ({ services }) => (services.api.prots = []) },
      /Compose could not read .*prots/,
    ],
    'a broker that is not named': [
      { scenario: ({ system }) => delete system.compose.broker },
      /Add broker: rabbitmq/,
    ],
    'an image that cannot be had': [
      { compose: ({ services }) => (services.redis.image = 'redis:0') },
      /The pull of redis failed/,
    ],
    'a store that exits': [
      { compose: ({ services }) => services.redis.command.push('--nonsense', '1') },
      /"redis" exited with code 1 before it had taken connections[^]*nonsense/,
    ],
    'a worker that exits': [
      { compose: ({ services }) => (services.worker.command = ['node', 'absent.js']) },
      /worker-1 exited with code 1 at start[^]*Cannot find module/,
    ],
    'a command that the image lacks': [
      { compose: ({ services }) => (services.worker.command = ['python']) },
      /worker-1 could not be started .*python/,
    ],
    'a plug-in that RabbitMQ lacks': [
      { scenario: ({ system }) => (system.broker = { plugins: ['rabbitmq_shovle'] }) },
      /no plug-in rabbitmq_shovle. Did you mean "rabbitmq_shovel"/,
    ],
  };
  for (const [title, [changes, message]] of Object.entries(mistakes))
    it(title, async () => {
      const { code, stderr } = await shop.run(changes);
      expect(stderr).to.match(message);
      expect(code).to.equal(2);
    });

  it('a build that fails', async () => {
    const folder = shopFolder();
    writeFileSync(join(folder, 'app/Dockerfile'), 'FROM shop-node\nRUN echo "$((6 * 7)) is wrong"; exit 7\n');
    const { code, stderr } = await shop.run({ folder });
    expect(stderr).to.match(/The build of \w+ failed[^]*42 is wrong/);
    expect(code).to.equal(2);
  });

  it('no engine', async () => {
    const DOCKER_HOST = `unix://${join(dirname(engine.socket), 'absent.sock')}`;
    const { code, stderr } = await shop.run({ env: { DOCKER_HOST } });
    expect([code, stderr.includes(`No container engine answers at ${DOCKER_HOST}`)]).to.deep.equal([2, true]);
  });
});
