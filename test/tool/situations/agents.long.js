import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, get } from 'node:http';
import { join } from 'node:path';
import { expect } from 'chai';
import { eventually } from '../../support/cli.js';
import { startDetector } from '../../support/detect.js';
import { folderWith, root } from '../../support/files.js';
import { freePort } from '../../support/processes.js';

/** As shipped, but on free ports and with shorter windows. */
const shipped = (name) =>
  readFileSync(join(root, 'sut-example/situations', name), 'utf8')
    .replace(/(tcp|udp): \d+/g, '$1: 0')
    .replaceAll('10s', '2s');

describe('a detector fed by real programs', () => {
  const stops = [];
  afterEach(() => Promise.all(stops.splice(0).map((stop) => stop())));

  function launch(name, flags, config) {
    const folder = folderWith();
    chmodSync(folder, 0o755);
    writeFileSync(join(folder, 'own.conf'), config);
    const child = spawn(`/usr/sbin/${name}`, [...flags, 'own.conf'], {
      cwd: folder,
      stdio: 'ignore',
      timeout: 120_000,
      killSignal: 'SIGKILL',
    });
    const closed = once(child, 'close');
    const stop = () => (child.kill(), closed);
    stops.push(stop);
    return stop;
  }

  it("counts collectd's hosts as they come and go", async () => {
    const { ports, found, stop } = await startDetector(shipped('hosts.yaml'));
    stops.push(stop);
    const agent = (n) =>
      launch(
        'collectd',
        ['-f', '-C'],
        `Hostname "host${n}"\nFQDNLookup false\nBaseDir "."\nInterval 0.5\nTypesDB "/usr/share/collectd/types.db"\nLoadPlugin load\nLoadPlugin write_graphite\n<Plugin write_graphite>\n<Node "detector">\nHost "127.0.0.1"\nPort "${ports.metrics.udp}"\nProtocol "udp"\nPrefix "collectd."\n</Node>\n</Plugin>\nLoadPlugin memory\nLoadPlugin vmem\n<Plugin vmem>\nVerbose true\n</Plugin>\n`,
      );
    const counts = () => found().flatMap(({ values }) => values.hosts ?? []);
    const settlesAt = (hosts) => eventually(() => counts().slice(-2).join() === `${hosts},${hosts}`, 60_000);
    [1, 2].forEach(agent);
    await settlesAt(2);
    const others = [3, 4, 5, 6, 7, 8, 9, 10].map(agent);
    await settlesAt(10);
    await Promise.all(others.map((leave) => leave()));
    await settlesAt(2);
    expect(Math.max(...counts())).to.equal(10);
  });

  it("reads Squid's log of the requests that we made", async () => {
    const { ports, found, stop } = await startDetector(shipped('squid.yaml'));
    let served = 0;
    const origin = createServer((_, response) => response.end(String(++served))).listen(0, '127.0.0.1');
    stops.push(stop, () => origin.close().closeAllConnections());
    const port = await freePort();
    const config = [
      `http_port 127.0.0.1:${port}`,
      'http_access allow localhost',
      'cache deny all',
      `access_log udp://127.0.0.1:${ports.requests.udp} logformat=squid buffer-size=0KB`,
      'cache_log /dev/null',
      'pid_filename none',
      'pinger_enable off',
      'netdb_filename none',
      'dns_nameservers 127.0.0.1',
      'visible_hostname test',
      'shutdown_lifetime 0 seconds',
    ];
    launch('squid', ['-N', '-n', `test${port}`, '-f'], `${config.join('\n')}\n`);
    const path = `http://127.0.0.1:${origin.address().port}/page`;
    const ask = () =>
      new Promise((resolve) =>
        get({ host: '127.0.0.1', port, path }, (response) =>
          response.resume().on('end', () => resolve(true)),
        ).on('error', () => resolve(false)),
      );
    await eventually(ask);
    for (let n = 0; n < 30; n++) await Promise.all(Array.from({ length: 10 }, ask));
    const named = (name) => found().filter(({ situation }) => situation === name);
    const total = () => named('requestCount').reduce((sum, { values }) => sum + values.count, 0);
    await eventually(() => total() >= served);
    expect([total(), served, named('popularUrl')[0].key.url]).to.deep.equal([301, 301, path]);
  });
});
