import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { CappedLog } from '#dist/simulation/testbed/processes/capped-log.js';
import { Supervisor } from '#dist/simulation/testbed/processes/supervisor.js';
import { sharedSupervisor } from '../support/broker.js';
import { eventually, orders, run, worker } from '../support/cli.js';
import { folderWith, linesOf } from '../support/files.js';

const note = /\n\[EventSim left out (\d+) bytes of output here\.\]\n/;
const specOf = (script, cwd, rest) => ({
  command: '/bin/sh',
  args: ['-c', script],
  cwd,
  env: process.env,
  log: join(cwd, 'log'),
  masks: [],
  graceMs: 0,
  ...rest,
});

describe("a program's log", () => {
  it('is whole when it is short, with output and errors in their order', async () => {
    const spec = specOf("echo one; echo two > /dev/stderr; printf 'thr\\377e'", folderWith());
    await sharedSupervisor().spawn(spec).exited;
    expect(readFileSync(spec.log, 'latin1')).to.equal('one\ntwo\nthr\xffe');
  });

  it('keeps its start and its end across restarts, and counts every byte between them', async () => {
    const cwd = folderWith();
    const scripts = ['seq 1 2000000', 'seq 2000001 2000010', 'seq 2000011 3000000'];
    for (const script of scripts) await sharedSupervisor().spawn(specOf(script, cwd)).exited;
    const whole = `${Array.from({ length: 3_000_000 }, (_, index) => index + 1).join('\n')}\n`;
    const [start, leftOut, end] = readFileSync(join(cwd, 'log'), 'utf8').split(note);
    expect([whole.startsWith(start), whole.endsWith(end)]).to.deep.equal([true, true]);
    expect(start.length + Number(leftOut) + end.length).to.equal(whole.length);
    expect(statSync(join(cwd, 'log')).size).to.be.within(4_000_000, 4_200_000);
  });

  it('tells of an awaited text that it leaves out, and gives whole the output that we read', async () => {
    const cwd = folderWith();
    const script =
      'seq 1 900000 >&2; printf "is re" >&2; sleep 0.1; echo ady >&2; seq 1 900000 | tee /dev/stderr';
    const children = ['is ready', 'is never printed'].map((awaited) =>
      sharedSupervisor().spawn(
        specOf(script, cwd, { awaited, log: join(cwd, awaited), output: join(cwd, `${awaited}.out`) }),
      ),
    );
    await Promise.all(children.map(({ exited }) => exited));
    expect(children.map(({ hasPrinted }) => hasPrinted)).to.deep.equal([true, false]);
    expect(readFileSync(join(cwd, 'is ready'), 'utf8').includes('ready')).to.equal(false);
    expect(linesOf(join(cwd, 'is ready.out')).length).to.equal(900_000);
  });

  it('is capped in a run, which still sees a ready line that comes after the cap', async () => {
    const command = 'seq 1 900000; echo now up; seq 1 900000; touch done; exec sleep 600';
    const { code, stderr, folder } = await run({
      components: {
        talker: { command, ready: { log: 'now up' } },
        sink: worker({ from: 'in' }),
        waiter: { command: 'sleep 600', ready: { command: 'test -e done' } },
      },
      workload: orders(3),
      lifecycle: { key: 'body.id', endsAt: ['sink'] },
    });
    expect(code, stderr).to.equal(0);
    const log = readFileSync(join(folder, 'out/logs/talker-1.log'), 'utf8');
    expect([log.startsWith('1\n2\n'), log.includes('now up'), log.endsWith('\n900000\n')]).to.deep.equal([
      true,
      false,
      true,
    ]);
  });

  it('holds no part of a secret, wherever a write or the cap cuts it', () => {
    const secret = 'QWERTZÜ';
    const property = fc.property(
      fc.integer({ min: 1000, max: 70_000 }),
      fc.nat(20),
      fc.boolean(),
      (size, shift, hasLines) => {
        const path = join(folderWith(), 'log');
        const log = new CappedLog(path, [[secret, '***']]);
        const bytes = Buffer.from('.'.repeat(shift) + `${secret}${hasLines ? '\n' : '.'}`.repeat(800_000));
        for (let at = 0; at < bytes.length; at += size) log.write(bytes.subarray(at, at + size));
        log.close();
        expect(/[^*.\n]/.exec(readFileSync(path, 'latin1').replace(note, ''))?.index).to.equal(undefined);
      },
    );
    fc.assert(property, { numRuns: 6 });
  });

  it('does not take down a daemon that outlives the run', async () => {
    const cwd = folderWith();
    const daemon = 'while [ ! -e go ]; do sleep 0.05; done; echo still here && touch survived';
    const detach = `child_process.spawn('sh', ['-c', '${daemon}'], { detached: true, stdio: 'inherit' }).unref()`;
    const supervisor = new Supervisor();
    await supervisor.spawn({ ...specOf('', cwd), command: process.execPath, args: ['-e', detach] }).exited;
    await supervisor.close();
    await sharedSupervisor().spawn(specOf('touch go', cwd)).exited;
    await eventually(() => statSync(join(cwd, 'survived'), { throwIfNoEntry: false }), 5000);
  });
});
