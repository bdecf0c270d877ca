import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect } from 'chai';
import { freshBroker } from '../../support/broker.js';
import { fixture } from '../../support/files.js';

const otherHost = '192.0.2.1';
const admitted = (answers) => Object.keys(answers).filter((login) => answers[login] === true);

describe('a proxy that listens on the network', () => {
  let seen;
  before(async () => {
    // This installs RabbitMQ if need be, which can't be done from a namespace that has no way out.
    await freshBroker();
    const script = `ip link set lo up && ip address add ${otherHost}/32 dev lo && exec "$@"`;
    const program = [process.execPath, fixture('remote-logins.js'), otherHost];
    const args = ['--map-root-user', '--net', 'sh', '-c', script, 'sh', ...program];
    const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
    seen = JSON.parse((await promisify(execFile)('unshare', args, { env, timeout: 240_000 })).stdout);
  });

  it('lets in from another host just those whom the broker itself would', () => {
    expect(admitted(seen.straightFromAfar)).to.deep.equal(['another user', 'another user by amqplain']);
    expect(admitted(seen.proxiedFromAfar)).to.deep.equal(admitted(seen.straightFromAfar));
    expect([seen.proxiedFromAfar.plain, seen.straightFromAfar.plain]).to.deep.equal([403, 403]);
  });

  it('lets guest in from loopback', () => {
    const guests = ['plain', 'amqplain', 'challenge and response'];
    expect(admitted(seen.proxiedFromLoopback)).to.include.members(guests);
  });

  it("lets in a run's container by $AMQP_URL, or by $AMQP_PASSWORD", () => {
    for (const run of [seen.byItsUrl, seen.byItsPassword])
      expect(run, run.stderr).to.include({ code: 0, stored: 5 });
  });

  it("tells a container that logs in with guest's well-known password what to change", () => {
    expect(seen.asPlainGuest).to.include({ code: 2, stored: 0 });
    expect(seen.asPlainGuest.stderr).to.include(
      'sink-1 tried to use the broker, but guest and logins with no user name are let in from loopback only. Log in with the password in $AMQP_PASSWORD.',
    );
  });
});
