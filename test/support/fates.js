import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect } from 'chai';
import { stringify } from 'yaml';
import { freshBroker } from './broker.js';
import { eventually, startEventsim } from './cli.js';
import { jsonLines } from './detect.js';
import { fixture, folderWith, linesOf } from './files.js';
import { pathWithPython } from './python.js';
import { startTool } from './tool.js';

const listen = ['till', 'billing', 'shipping'].flatMap((role) => ['--listen', `${role}=0`]);
const command = (...words) => `python3 "${fixture('fates.py')}" ${words.join(' ')}`;
const argumentsOf = (orders) => Object.entries(orders).map((entry) => entry.join('='));

/** The scenario that `run`, `tool` and `proxy` all take. In a run, the till sends these orders. */
export const fatesScenario = (
  orders = {},
  { system = { definitions: { policies: [] } }, within = '2s' } = {},
) =>
  stringify({
    system: {
      name: 'shop',
      ...system,
      env: { PATH: pathWithPython() },
      components: {
        billing: { command: command('billing') },
        shipping: { command: command('shipping') },
        till: { command: command('till', ...argumentsOf(orders)), job: true },
      },
    },
    lifecycle: { key: 'body.id', endsAt: ['shipping'], within },
  });

/** fixtures/fates.py behind a sidecar proxy, as a user would run it to be monitored. */
export class FatesShop {
  #ports = new Map();
  #stops = [];

  static async start(env, scenario = fatesScenario(), flags = ['--scenario', 'shop.yaml', ...listen]) {
    const shop = new FatesShop();
    shop.cwd = folderWith({ 'shop.yaml': scenario });
    shop.url = await freshBroker();
    const proxy = startEventsim(['proxy', '--broker', shop.url, ...flags], {
      cwd: shop.cwd,
      env,
    });
    shop.#stops.push(() => (proxy.child.kill('SIGKILL'), proxy.done));
    await eventually(
      () => proxy.output.stderr.includes('the proxy is ready') || proxy.child.exitCode !== null,
    );
    const ready = jsonLines(proxy.output.stderr).find(({ msg }) => msg === 'the proxy is ready');
    for (const { component, port } of ready.listeners) shop.#ports.set(component, port);
    return shop;
  }

  get shipped() {
    return linesOf(join(this.cwd, 'shipped.txt'));
  }

  /** Starts billing or shipping, and returns a function that stops it. With `isDirect` it goes round the proxy. */
  async work(role, { isDirect = false, env } = {}) {
    const child = this.#python([role], { ...env, ...(isDirect && { AMQP_URL: this.url }) });
    const closed = once(child, 'close');
    const stop = () => (child.kill('SIGKILL'), closed);
    this.#stops.push(stop);
    await once(child.stdout, 'data');
    return Object.assign(stop, { child });
  }

  async sell(orders, prefix = 'o') {
    const [code] = await once(this.#python(['till', ...argumentsOf(orders)], { PREFIX: prefix }), 'close');
    expect(code).to.equal(0);
  }

  async tool({ args = ['--scenario', join(this.cwd, 'shop.yaml')], more = [], ...options } = {}) {
    const tool = await startTool(this.url, { args: [...args, ...more], ...options });
    this.#stops.push(() => tool.stop('SIGKILL'));
    const get = async (path) => (await tool.call('GET', path)).body;
    const list = async (query) => (await get(`/systems/shop/1/lifecycles?limit=1000&${query}`)).items ?? [];
    return {
      ...tool,
      get,
      list,
      keys: async (outcome) => (await list(`outcome=${outcome}`)).map(({ key }) => key).sort(),
      counts: async () => (await get('/snapshot')).systems?.[0]?.lifecycles ?? {},
    };
  }

  stop() {
    return Promise.all(this.#stops.map((stop) => stop()));
  }

  #python(args, own) {
    const AMQP_URL = this.url.replace(/:\d+\//, `:${this.#ports.get(args[0])}/`);
    const env = { ...process.env, PATH: pathWithPython(), AMQP_URL, ...own };
    return spawn('python3', [fixture('fates.py'), ...args], {
      cwd: this.cwd,
      env,
      stdio: ['ignore', 'pipe', 'inherit'],
    });
  }
}

export const keysOf = (fate, count, prefix = 'o') =>
  Array.from({ length: count }, (_, n) => `${prefix}-${fate}-${n}`).sort();
