import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { VhostLock } from '#dist/simulation/testbed/broker/vhost-lock.js';
import { freshBroker } from '../support/broker.js';
import { eventually, orders, scenarioFolder, startEventsim, worker } from '../support/cli.js';
import { relayTo } from '../support/relay.js';

const scenario = {
  // A run waits here for as long as the file `hold` exists.
  setup: 'touch began; while [ -e hold ]; do sleep 0.05; done',
  components: { sink: worker({ from: 'in' }) },
  workload: orders(3),
  lifecycle: { key: 'body.id', endsAt: ['sink'] },
};
const { signal } = new AbortController();

function start(broker, files) {
  const cwd = scenarioFolder(scenario, files);
  const hasBegun = () => existsSync(join(cwd, 'began'));
  const goOn = () => rmSync(join(cwd, 'hold'));
  return {
    hasBegun,
    goOn,
    ...startEventsim(['run', 'scenario.yaml', '--json', '--broker', broker], { cwd }),
  };
}

async function startHeld(broker) {
  const run = start(broker, { hold: '' });
  await eventually(run.hasBegun);
  return run;
}

describe('two runs on one vhost', () => {
  it('refuses the second before it starts anything, and lets the first pass', async () => {
    const broker = await freshBroker();
    const first = await startHeld(broker);
    const second = start(broker);
    const { code, stderr } = await second.done;
    first.goOn();
    expect([code, second.hasBegun(), (await first.done).code]).to.deep.equal([2, false, 0]);
    expect(stderr).to.include('Another run is using the vhost');
  });

  it('lets the next one in at once after a SIGKILL', async () => {
    const broker = await freshBroker();
    const first = await startHeld(broker);
    first.child.kill('SIGKILL');
    await first.done;
    expect((await start(broker).done).code).to.equal(0);
  });

  it('tells both if one began while the other was cut off, and neither if none did', async () => {
    const broker = await freshBroker();
    const relay = await relayTo(broker);
    const first = await VhostLock.take(relay.url, signal);
    let second;
    try {
      relay.cut();
      relay.mend();
      expect(await first.doubt(signal)).to.equal(undefined);
      relay.cut();
      second = await VhostLock.take(broker, signal);
      relay.mend();
      expect(await first.doubt(signal)).to.include('Another run used the same vhost');
      expect(await second.doubt(signal)).to.include('Another run used the same vhost');
    } finally {
      await Promise.all([first.release(), second?.release()]);
      relay.close();
    }
  });

  it('gives no verdict to a run during whose outage another came and went', async () => {
    const broker = await freshBroker();
    const relay = await relayTo(broker);
    try {
      const first = await startHeld(relay.url);
      relay.cut();
      await (await VhostLock.take(broker, signal)).release();
      relay.mend();
      first.goOn();
      const { code, stdout, stderr } = await first.done;
      expect(code, stderr).to.equal(3);
      expect(JSON.parse(stdout).reasons.join()).to.include('Another run used the same vhost');
    } finally {
      relay.close();
    }
  });
});
