import { expect } from 'chai';
import { defaultMetamodel } from '#dist/schemas/model/default.js';
import { eventually, startEventsim } from '../support/cli.js';
import { folderWith } from '../support/files.js';
import { startRunningShop } from '../support/running.js';
import { wiretap } from '../support/wire.js';

describe('constraints in plain monitoring', () => {
  it('raise a change and a metric while they are violated, and only then', async () => {
    const shop = await startRunningShop({});
    const wire = await wiretap(shop.url);
    const cwd = folderWith({
      'shop.yaml':
        'system: { name: shop }\nconstraints:\n  sink: instances >= 1\n  system: queues.parked.depth == 0\n',
    });
    await wire.channel.assertQueue('parked');
    const tool = startEventsim(
      ['tool', '--broker', shop.url, '--port', '0', '--data-dir', cwd, '--constraints', 'shop.yaml'],
      {
        cwd,
        // The sink must not count as gone when a busy machine holds it up.
        env: { EVENTSIM_HEARTBEAT_TOLERANCE: '6' },
      },
    );
    const metrics = async () => {
      const address = /"url":"(.*?)"/.exec(tool.output.stderr)?.[1];
      return address ? (await fetch(`${address}/metrics`)).text() : '';
    };
    const violations = () => wire.all('Change').filter((change) => change.class === 'Violation');
    try {
      await eventually(async () => /violated{.*instances >= 1"} 0/.test(await metrics()));
      wire.channel.sendToQueue('parked', Buffer.from('x'));
      await eventually(async () => /violated{.*depth == 0"} 1/.test(await metrics()));
      await wire.channel.purgeQueue('parked');
      await eventually(() => violations().length >= 2);
      expect(violations().map(({ op }) => op)).to.deep.equal(['add', 'remove']);
      expect(defaultMetamodel.classNamed('Violation').decode(violations()[0].payload)).to.deep.include({
        component: null,
        observed: { 'queues.parked.depth': 1 },
      });
      await shop.stop();
      await eventually(async () => /violations_total{.*instances >= 1"} 1/.test(await metrics()));
    } finally {
      tool.child.kill('SIGTERM');
      await Promise.all([tool.done, shop.stop(), wire.close()]);
    }
  });
});
