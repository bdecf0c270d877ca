import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse, stringify } from 'yaml';
import { systemFromCompose } from '#dist/simulation/discover/sources/compose-file.js';
import { eventually, worker as hostWorker } from '../support/cli.js';
import { shopFolder, startShop } from '../support/compose-shop.js';
import { importPostgresImage } from '../support/images.js';
import { linesOf } from '../support/files.js';
import { postgresProgram } from '../support/postgres.js';
import { putComposeOnPath } from '../support/programs.js';

const healthy = { SHOP_ACK: 'late' };

/** Takes the API out of the scenario, so that it needs no published port. */
function withoutApi(scenario) {
  delete scenario.system.components.api;
  scenario.workload.to = { queue: 'orders' };
}

describe('a scenario with a compose file', function () {
  this.timeout(900_000);
  let shop, engine;
  before(async () => ({ engine } = shop = await startShop()));
  before(putComposeOnPath);
  after(() => shop?.stop());
  afterEach(async () => expect(await engine.contents()).to.deep.equal([]));

  async function expectPass(options, count = 100) {
    const result = await shop.run({ ...options, env: { ...healthy, ...options.env } });
    expect(result.code, result.stderr + JSON.stringify(result.report)).to.equal(0);
    expect(result.witness.size).to.equal(count);
    for (const { kind, fired } of result.report.faults) expect(fired, kind).to.be.above(0);
    return result;
  }

  describe('passes a healthy worker under', () => {
    const component = 'worker';
    const cases = {
      'a stop': [{ stop: { component }, at: '300ms' }],
      'a pause': [{ pause: { component }, at: '300ms', for: '1s' }],
      'a kill while it is paused': [
        { pause: { component }, at: '100ms', for: '4s' },
        { kill: { component }, at: '1s' },
      ],
      'a cut link to the broker': [{ disconnect: { component }, at: '300ms' }],
      'a cut link to the store': [{ disconnect: { component, dependency: 'store' }, at: '300ms' }],
      'a kill after a commit': [{ kill: { component, after: 'commit' } }],
      'a restart of the broker': [{ restartBroker: { how: 'stop' }, at: '300ms' }],
    };
    for (const [title, faults] of Object.entries(cases))
      it(title, () =>
        expectPass({
          scenario(scenario) {
            withoutApi(scenario);
            scenario.faults = faults;
          },
        }),
      );
  });

  it('tells instances apart, and scales them', async () => {
    const { out } = await expectPass(
      {
        scenario(scenario) {
          withoutApi(scenario);
          Object.assign(scenario.workload, { count: 300, rate: '50/s' });
          Object.assign(scenario.system.components.worker, { instances: 2 });
          scenario.faults = [
            { kill: { component: 'worker', instance: 2 }, at: '300ms' },
            { scale: { component: 'worker', instances: 3 }, at: '1s', for: '3s' },
          ];
        },
        compose: ({ services }) => (services.worker.container_name = 'the-worker'),
      },
      300,
    );
    const starts = [1, 2, 3].map((n) => linesOf(join(out, `logs/worker-${n}.log`)).length);
    expect(starts).to.deep.equal([1, 2, 1]);
  });

  it('carries bodies of half a megabyte', () =>
    expectPass({
      scenario(scenario) {
        withoutApi(scenario);
        scenario.workload.template.padding = 'x'.repeat(2 ** 19);
        scenario.lifecycle.within = '5s';
      },
    }));

  const post = (address) => `for (let n = 1; n <= 100; n++)
    await fetch('${address}', { method: 'POST', body: JSON.stringify({ orderId: 'order-' + n }) });`;
  it('takes its traffic from a job on the host, and from one in a container', async () => {
    const withJob = (job) => (scenario) => {
      delete scenario.workload;
      scenario.system.components.seed = { ...job, job: true };
    };
    const folder = shopFolder({ scenario: withJob({ command: 'node seed.mjs' }) });
    writeFileSync(join(folder, 'seed.mjs'), post('http://localhost:8080'));
    await expectPass({ folder });
    const command = ['node', '--input-type=module', '-e', post('http://api:3000')];
    await expectPass({
      scenario: withJob({ service: 'seed' }),
      compose: ({ services }) =>
        (services.seed = { image: 'shop-node', command, profiles: ['tools'], depends_on: ['api'] }),
    });
  });

  it("redirects the addresses of a service on the host's network", () =>
    expectPass({
      compose({ services: { api } }) {
        Object.assign(api, { network_mode: 'host', ports: [] });
        api.environment.QUEUE_ADDRESS = 'amqp://shop:rabbit-secret@localhost:5672/shop';
      },
      scenario: ({ workload }) => (workload.to.http = 'http://127.0.0.1:3000'),
    }));

  it('leads a container to a store on the host, and starts a service that never consumes', () =>
    expectPass({
      compose({ services }) {
        delete services.worker.depends_on.redis;
        services.worker.environment.STORE = 'redis://host.docker.internal:6400';
      },
      scenario(scenario) {
        const { system } = scenario;
        system.setup = `redis-server --port 6400 --bind 127.0.0.1 --save '' & until redis-cli -p 6400 ping; do sleep 0.1; done`;
        system.dependencies.store = 'redis://127.0.0.1:6400';
        system.components.api.ready = { command: 'true' };
        scenario.workload.to = { queue: 'orders' };
      },
    }));

  it('redirects a broker that is not in the file, and feeds a component on the host', async () => {
    const { code, stderr, folder } = await shop.run({
      compose(file) {
        const environment = { QUEUE_ADDRESS: 'amqps://shop:other@broker.invalid/shop' };
        file.services = { api: { ...file.services.api, environment, depends_on: [] } };
      },
      scenario(scenario) {
        const { api } = scenario.system.components;
        const sink = hostWorker({ from: 'orders', witness: true });
        const compose = { file: 'compose.yaml' };
        scenario.system = {
          name: 'shop',
          compose,
          definitions: 'rabbitmq/definitions.json',
          components: { api, sink },
        };
        scenario.workload.template = { id: 'order-${n}' };
        Object.assign(scenario, {
          faults: [],
          lifecycle: { key: 'body.id', endsAt: ['sink'], within: '2s' },
        });
      },
    });
    expect(code, stderr).to.equal(0);
    expect(linesOf(join(folder, 'witness.txt'))).to.have.length(100);
  });

  it('works on internal networks, with a secret and a terminal', () =>
    expectPass({
      scenario: withoutApi,
      compose(file) {
        Object.assign(file, {
          networks: { back: { internal: true } },
          secrets: { word: { environment: 'WORD' } },
        });
        for (const name of ['rabbitmq', 'redis', 'worker']) file.services[name].networks = ['back'];
        const command = [
          'sh',
          '-c',
          'read word </run/secrets/word; [ "$$word" = \'a$$b\' ] && exec node worker.js',
        ];
        Object.assign(file.services.worker, { tty: true, secrets: ['word'], command });
      },
      env: { WORD: 'a$b' },
    }));

  it('waits for PostgreSQL and a migration, and lets commands reach both the store and its container', async () => {
    await importPostgresImage(engine);
    const psql = `${postgresProgram('psql')} -At`;
    const environment = { POSTGRES_USER: 'shop', POSTGRES_PASSWORD: 'pg-secret' };
    const { out } = await expectPass({
      compose({ services }) {
        const healthcheck = { test: 'pg_isready -h /tmp', interval: '1m' };
        services.db = { image: 'postgres:16', environment, healthcheck };
        services.migrate = {
          image: 'postgres:16',
          command: ['psql', 'postgres://shop:pg-secret@db/shop', '-c', 'create table seen as select 7'],
          depends_on: { db: { condition: 'service_healthy' } },
        };
        services.worker.depends_on.migrate = { condition: 'service_completed_successfully' };
      },
      scenario({ system }) {
        system.dependencies.db = { service: 'db', protocol: 'postgres' };
        system.setup = `cd "$EVENTSIM_SCRATCH" && ${psql} "$DB_URL" -c 'table seen' >seen &&
          docker-compose exec -T db psql -At -h /tmp -U shop -c 'table seen' >>seen`;
      },
    });
    expect(linesOf(join(out, 'scratch/seen'))).to.deep.equal(['7', '7']);
  });

  it("leaves the user's running stack, volume, images and files as they were", async () => {
    const folder = shopFolder({
      scenario(scenario) {
        withoutApi(scenario);
        scenario.system.setup =
          'test "$(docker-compose exec -T redis redis-cli --no-auth-warning -a redis-secret dbsize)" = 0';
      },
      compose(file) {
        const { redis, worker } = file.services;
        Object.assign(redis, { container_name: 'shop-redis', ports: ['6379:6379'] });
        file.volumes.shipments = { name: 'precious' };
        file.networks = { default: { name: 'shop-network' } };
        const command = [
          'sh',
          '-c',
          'read x </files/kept && echo changed >/files/kept && echo new >/files/new && exec node worker.js',
        ];
        Object.assign(worker, {
          image: 'shop-worker',
          user: '0',
          volumes: ['./files:/files', './absent:/absent'],
          command,
        });
      },
    });
    mkdirSync(join(folder, 'files'));
    writeFileSync(join(folder, 'files/kept'), 'kept\n');
    const compose = async (...args) => (await engine.compose(args, { cwd: folder })).stdout.trim();
    const redis = (...args) => compose('exec', '-T', 'redis', 'redis-cli', '-a', 'redis-secret', ...args);
    await compose('up', '--detach', 'redis');
    try {
      await eventually(() => redis('set', 'mine', '1').catch(() => false));
      const before = [await engine.contents(), await compose('ps', '--format', '{{.ID}} {{.State}}')];
      const { stderr } = await shop.run({ folder });
      expect(stderr).to.match(/Port 6379, which the service "redis" publishes, is taken/);

      const scenario = parse(readFileSync(join(folder, 'scenario.yaml'), 'utf8'));
      scenario.system.compose.ports = [];
      writeFileSync(join(folder, 'scenario.yaml'), stringify(scenario));
      await expectPass({ folder });
      expect([await engine.contents(), await compose('ps', '--format', '{{.ID}} {{.State}}')]).to.deep.equal(
        before,
      );
      expect(await redis('keys', '*')).to.equal('mine');
      expect(readdirSync(join(folder, 'files'))).to.deep.equal(['kept']);
      expect(linesOf(join(folder, 'files/kept'))).to.deep.equal(['kept']);
      expect(existsSync(join(folder, 'absent'))).to.equal(false);
      expect(JSON.stringify(await engine.api.listImages())).not.to.include('shop-worker');
    } finally {
      await compose('down', '--volumes');
    }
  });

  it("gives its own broker the file's plug-ins, and runs the stand-ins on another image", async () => {
    const folder = shopFolder({ scenario: ({ system }) => (system.compose.standInImage = 'shop-node') });
    const definitions = join(folder, 'rabbitmq/definitions.json');
    writeFileSync(join(folder, 'rabbitmq/enabled_plugins'), '[rabbitmq_random_exchange].');
    writeFileSync(definitions, readFileSync(definitions, 'utf8').replace('x-consistent-hash', 'x-random'));
    expect((await expectPass({ folder })).stderr).to.include('lacks the plug-in rabbitmq_random_exchange');
  });

  it('is spoiled if a stand-in dies', async () => {
    const { done, out } = shop.start({
      scenario(scenario) {
        withoutApi(scenario);
        Object.assign(scenario, { faults: [], lifecycle: { ...scenario.lifecycle, drain: '5s' } });
        scenario.workload.rate = '10/s';
      },
    });
    await eventually(() => linesOf(join(out, 'scratch/witness.txt')).length > 0, 200_000);
    const { Id } = (await engine.api.listContainers()).find(({ Names }) =>
      Names[0].includes('eventsim-broker'),
    );
    await engine.api.getContainer(Id).kill();
    const { code, stdout } = await done;
    expect([code, stdout.includes('The container eventsim-broker')]).to.deep.equal([3, true]);
  });

  for (const [twin, env, code] of [
    ['finds the bug', {}, 1],
    ['passes the twin', healthy, 0],
  ])
    it(`is drafted from the file, and explore ${twin}, two trials at a time`, async () => {
      const folder = shopFolder();
      const { system } = await systemFromCompose(join(folder, 'compose.yaml'), folder);
      const { workload, lifecycle } = parse(readFileSync(join(folder, 'scenario.yaml'), 'utf8'));
      const scenario = {
        system,
        workload,
        lifecycle: { ...lifecycle, effects: { ...lifecycle.effects, dependency: 'redis' } },
      };
      withoutApi(scenario);
      writeFileSync(join(folder, 'drafted.yaml'), stringify(scenario));
      const args = [
        'explore',
        'drafted.yaml',
        '--jobs',
        '2',
        '--budget',
        code ? '3m' : '12m',
        '--out',
        'out',
      ];
      const { stdout, stderr, ...result } = await engine.eventsim(args, {
        cwd: folder,
        env,
        timeout: 850_000,
      });
      expect(result.code, stdout + stderr).to.equal(code);
      expect(stderr).not.to.include('one at a time');
    });
});
