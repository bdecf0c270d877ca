import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parse } from 'yaml';
import { until } from '#dist/base/clock.js';
import { freshBroker } from '../support/broker.js';
import { eventually } from '../support/cli.js';
import { folderWith, root } from '../support/files.js';
import { freePort } from '../support/processes.js';
import { program } from '../support/programs.js';
import { startProxy } from '../support/proxy.js';

const read = (path) => readFileSync(join(root, path), 'utf8');
const { services } = parse(read('compose/compose.yaml'), { merge: true });
const dashboards = readdirSync(join(root, 'grafana/dashboards')).map((name) =>
  JSON.parse(read(`grafana/dashboards/${name}`)),
);

function expectClean(command, args, input) {
  const { status, stdout, stderr } = spawnSync(command, args, {
    cwd: join(root, 'compose'),
    input,
    encoding: 'utf8',
    timeout: 60_000,
  });
  expect(status, stdout + stderr).to.equal(0);
}
const promtool = (args, input) => expectClean(program('promtool', 'prometheus'), args, input);

describe('the compose files', () => {
  it('are valid, with pinned images, health checks, and ports on loopback', () => {
    expectClean(program('docker-compose'), ['config', '-q']);
    for (const { image = 'built:1.0.0', ports, healthcheck } of Object.values(services)) {
      expect(image).to.match(/:v?\d+\.\d+\.\d+/);
      expect(healthcheck.test[0]).to.equal('CMD');
      for (const port of ports) expect(port).to.match(/^127\.0\.0\.1:/);
    }
  });

  it('have alerts that fire when they should', () => promtool(['test', 'rules', 'alerts.test.yml']));

  it('have dashboards on the provisioned data source, with no id twice', () => {
    const [{ uid }] = parse(read('grafana/provisioning/datasources/prometheus.yml')).datasources;
    for (const { panels } of dashboards) {
      expect(new Set(panels.map(({ id }) => id)).size).to.equal(panels.length);
      expect(
        new Set(panels.flatMap(({ targets }) => targets).map(({ datasource }) => datasource.uid)),
      ).to.deep.equal(new Set([uid]));
    }
  });
});

describe("the compose services' own commands, as local processes", () => {
  const children = [];
  let here, ports;
  const query = async (expr) =>
    await (
      await fetch(`http://127.0.0.1:${ports[9090]}/api/v1/query`, {
        method: 'POST',
        body: new URLSearchParams({ query: expr }),
      })
    ).json();

  before(async () => {
    const [broker, data] = [await freshBroker(), folderWith()];
    ports = { 9470: await freePort(), 9480: await freePort(), 9090: await freePort() };
    // Only addresses and volumes differ from the containers'.
    const local = (text) =>
      text
        .replace(/amqp:\/\/\S+/, broker)
        .replace(/\b(tool|console):(?=\d)/g, '127.0.0.1:')
        .replace('0.0.0.0', '127.0.0.1')
        .replace(/\b(9470|9480|9090)\b/g, (port) => ports[port]);
    const config = folderWith({
      'prometheus.yml': local(read('compose/prometheus.yml')),
      'alerts.yml': read('compose/alerts.yml'),
    });
    here = (text) =>
      local(text)
        .replace('/etc/prometheus', config)
        .replace(/(^|=)\/(data|prometheus)$/, `$1${data}/$2`);
    const entry = JSON.parse(/^ENTRYPOINT (.*)/m.exec(read('compose/Dockerfile'))[1]);
    for (const [name, [command, ...args]] of [
      ['tool', entry],
      ['console', entry],
      ['prometheus', [program('prometheus')]],
    ]) {
      const { environment = {}, healthcheck } = services[name];
      const env = {
        ...process.env,
        ...Object.fromEntries(Object.entries(environment).map(([key, value]) => [key, here(value)])),
      };
      children.push(
        spawn(command, [...args, ...services[name].command.map(here)], { cwd: root, env, stdio: 'ignore' }),
      );
      const [, check, ...rest] = healthcheck.test.map(here);
      await eventually(
        () =>
          check === 'wget'
            ? fetch(rest.at(-1)).then(
                ({ ok }) => ok,
                () => false,
              )
            : spawnSync(check, rest, { env, timeout: 10_000 }).status === 0,
        90_000,
      );
    }
  });
  after(() => Promise.all(children.map((child) => child.kill('SIGTERM') && once(child, 'exit'))));

  it('give Prometheus data for every query of every dashboard, the losses of the repeating fault included', async () => {
    const all = dashboards.flatMap(({ panels, annotations, templating }) => [
      ...panels.flatMap(({ targets }) => targets.map(({ expr }) => expr)),
      // These are empty between faults, so they are asked about the whole time.
      ...(annotations?.list ?? []).map(({ expr }) => `max_over_time((${expr})[5m:1s])`),
      ...(templating?.list ?? []).map((variable) => /\((.*), \w+\)/.exec(variable.query)[1]),
    ]);
    const filled = (expr) =>
      expr
        .replaceAll('$system', 'correlation')
        .replaceAll('$version', '1')
        .replaceAll('$__rate_interval', '20s')
        .replaceAll('$__range', '5m');
    const api = (path, options) =>
      fetch(`http://127.0.0.1:${ports[9480]}/api/${path}`, {
        ...options,
        headers: {
          authorization: `Bearer ${services.console.environment.EVENTSIM_TOKEN}`,
          'content-type': 'application/json',
        },
      });
    await eventually(
      async () =>
        (await query('eventsim_simulation_lifecycles{state="succeeded"} > 0')).data.result.length > 0,
      120_000,
    );
    const [{ id }] = await (await api('systems')).json();
    let pausedAtMs;
    async function pause() {
      const body = JSON.stringify({
        kind: 'pause',
        options: { component: 'YCurrency' },
        timing: { for: '20s' },
      });
      expect((await api(`systems/${id}/faults`, { method: 'POST', body })).status).to.equal(200);
      pausedAtMs = Date.now();
    }
    await pause();
    const empty = new Set([
      ...all.map(filled),
      'sum(eventsim_lifecycles_total{class="failed"}) > 0',
      // The alert on losses reads this, and fires only after two minutes.
      'eventsim_standing_losses{system="correlation"}',
    ]);
    await until(
      async () => {
        for (const expr of empty) {
          const { data, error } = await query(expr);
          expect(error, expr).to.equal(undefined);
          if (data.result.some(({ value }) => value[1] !== 'NaN')) empty.delete(expr);
        }
        // Events are unknown only while the paused instance holds some. On a busy machine a pause may find it with none.
        if (empty.size === 1 && [...empty].join().includes('unknown') && Date.now() - pausedAtMs > 25_000)
          await pause();
        return empty.size === 0;
      },
      { timeoutMs: 150_000, everyMs: 1000 },
    );
    expect([...empty]).to.deep.equal([]);

    const graph = dashboards.flatMap(({ panels }) => panels).find(({ type }) => type === 'nodeGraph');
    const [nodes, edges] = await Promise.all(
      graph.targets.map(async ({ expr }) =>
        (await query(filled(expr))).data.result.map(({ metric }) => metric),
      ),
    );
    expect(nodes.map((node) => node.id))
      .to.have.members([...new Set(edges.flatMap(({ source, target }) => [source, target]))])
      .and.have.length(12);
  });

  it('serve metrics in which promtool finds nothing, as does the proxy', async () => {
    const headers = { authorization: `Bearer ${services.tool.environment.EVENTSIM_TOKEN}` };
    const proxy = await startProxy({ args: ['--listen', 'app=0', '--metrics-port', '0'] });
    await proxy.connect();
    const addresses = [
      `http://127.0.0.1:${ports[9470]}`,
      `http://127.0.0.1:${ports[9480]}`,
      /"metrics":"(.*?)"/.exec(proxy.output.stderr)[1],
    ];
    const texts = await Promise.all(
      addresses.map(async (address) => (await fetch(`${address}/metrics`, { headers })).text()),
    );
    await proxy.stop();
    expect(texts[2]).to.include('eventsim_proxy_connections{system="default",version="1",component="app"} 1');
    for (const text of texts) promtool(['check', 'metrics'], text);
  });
});
