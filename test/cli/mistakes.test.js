import { expect } from 'chai';
import { freshBroker } from '../support/broker.js';
import { eventsim, orders, scenarioFolder, worker } from '../support/cli.js';
import { freePort } from '../support/processes.js';

async function refusalOf(args, workload = orders(1)) {
  const cwd = scenarioFolder({
    components: { sink: worker({ from: 'in' }) },
    workload,
    lifecycle: { key: 'body.id', endsAt: 'sink' },
  });
  const { code, stderr } = await eventsim(args, { cwd });
  expect(code, stderr).to.equal(2);
  return stderr;
}

describe('a refusal says what to do next', () => {
  for (const [name, args, advice, workload] of [
    ['a missing scenario', ['run', 'shop.yaml'], /no such file\. .*eventsim init/],
    ['a folder for a scenario', ['run', '.'], /it is a folder\. Name a file/],
    ['a folder with no recording', ['report', '.'], /Name the folder that a run prints/],
    [
      'a missing workload',
      ['run', 'scenario.yaml'],
      /a\.csv: there is no such file\. Give workload\.file as a path from/,
      { file: 'a.csv', to: { queue: 'in' } },
    ],
  ]) {
    it(`for ${name}`, async () => {
      expect(await refusalOf(args, workload)).to.match(advice);
    });
  }

  for (const [name, change, advice] of [
    [
      'a broker that is not there',
      async () => ({ port: await freePort() }),
      /Check that RabbitMQ is running/,
    ],
    ['a wrong password', () => ({ password: 'mistaken' }), /Check the user and the password/],
    ['a wrong vhost', () => ({ pathname: '/none' }), /Check that the vhost exists/],
    ['TLS on a plain port', () => ({ protocol: 'amqps:' }), /Check that the port serves amqps/],
  ]) {
    it(`for ${name}`, async () => {
      const { href } = Object.assign(new URL(await freshBroker()), await change());
      expect(await refusalOf(['run', 'scenario.yaml', '--broker', href])).to.match(advice);
    });
  }
});
