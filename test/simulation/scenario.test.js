import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { parseScenario } from '#dist/simulation/actions/load-scenario.js';
import { eventsim } from '../support/cli.js';
import { folderWith } from '../support/files.js';

const good = `name: orders
system:
  name: shop
  setup: touch started
  components:
    billing: { command: node billing.js, adapter: node, restart: 1s }
    shipping: { command: node shipping.js, adapter: node }
workload:
  template: { id: 'order-\${n}' }
  count: 10
  to: { queue: orders }
  rate: 200/s
lifecycle:
  key: body.id
  endsAt: [shipping]
faults:
  - drop: { from: billing, to: shipping, count: 2 }
  - kill: { component: billing }
    at: 2s
expect:
  - lifecycles.lost == 0
`;

describe('a scenario', () => {
  const mistakes = [
    ['faults:', 'falts:', '16: falts: Unknown key "falts". Did you mean "faults"?'],
    [
      'restart: 1s',
      'restrat: 1s',
      '6: system.components.billing.restrat: Unknown key "restrat". Did you mean "restart"?',
    ],
    ['endsAt', 'endsat', '15: lifecycle.endsat: Unknown key "endsat". Did you mean "endsAt"?'],
    ['- drop', '- dorp', '17: faults[0].dorp: Unknown key "dorp". Did you mean "drop"?'],
    [
      '[shipping]',
      '[shiping]',
      '15: lifecycle.endsAt[0]: Unknown component "shiping". Did you mean "shipping"?',
    ],
    [
      'component: billing',
      'component: Billing',
      '18: faults[1].kill.component: Unknown component "Billing". Did you mean "billing"?',
    ],
    ['adapter: node }', 'adapter: nod }', /7: .*"nod" is not one of .* Did you mean "node"/],
    [
      'at: 2s',
      'at: 2',
      '19: faults[1].at: "2" is not a duration. Write it like 500ms, 2s or 1.5min, of at most 24 days.',
    ],
    ['at: 2s', 'after: akc', /Did you mean "ack"/],
    [
      '200/s',
      'fast',
      '12: workload.rate: "fast" is not a rate. Write it like 200/s or 5000/min. It can be from 1/day to 1000000/s.',
    ],
    [
      'body.id',
      'bdy.id',
      '14: lifecycle.key: Bad expression "bdy.id": Unknown variable: bdy. Did you mean "body"?',
    ],
    ['body.id', 'orderId', /14: .* Unknown variable: orderId. A field of a message is read as body.orderId,/],
    ['restart: 1s', 'cmd: ls', /Unknown key "cmd". Did you mean "command"/],
    ['lost == 0', 'lost = 0', /21: expect\[0\]: Bad expression/],
    ['lost == 0', 'lots == 0', '21: expect[0]: lifecycles has no "lots". Did you mean "lost"?'],
    ['lifecycles.lost == 0', 'components.biling.sent > 0', /21: .* Did you mean "billing"/],
    ['lifecycles.lost == 0', '1 == 1', /21: .* reads nothing of the run/],
    ['${n}', '${m}', /9: workload.template.id: Bad expression "m"/],
    ["'order-${n}'", '${n}', /9: .* in quotes/],
    ['  endsAt: [shipping]\n', '', '13: lifecycle.endsAt: It is missing.'],
    ['command: node billing.js, ', '', '6: system.components.billing.command: It is missing.'],
    ['count: 2', 'count: 2, percent: 5', '17: faults[0].drop: Give count or percent, not both.'],
    ['  count: 10\n', '  count: 10\n  count: 11\n', /11: Map keys must be unique/],
  ];
  for (const [right, wrong, message] of mistakes) {
    it(`is refused for ${JSON.stringify(wrong)} in place of ${JSON.stringify(right)}`, () => {
      const failure = expect(() => parseScenario(good.replace(right, wrong), 'shop.yaml'))
        .to.throw()
        .property('message');
      if (typeof message === 'string') failure.to.equal(`shop.yaml:${message}`);
      else failure.to.match(/^shop.yaml:\d+: [^\n]*$/).and.match(message);
    });
  }

  it('is refused before anything starts, with exit 2', async () => {
    const cwd = folderWith({ 'shop.yaml': good.replace('[shipping]', '[shiping]') });
    const { code, stdout, stderr } = await eventsim(['run', 'shop.yaml', '--json'], { cwd });
    expect([code, stdout]).to.deep.equal([2, '']);
    expect(stderr).to.match(/^shop.yaml:15: /);
    expect(['started', '.eventsim'].filter((name) => existsSync(join(cwd, name)))).to.deep.equal([]);
  });

  it('keeps the digits that YAML would change', () => {
    const source = good
      .replace('name: shop', 'name: shop\n  version: 1.10\n  env: { ZIP: 007, PORT: 80 }')
      .replace("}' }", "}', big: 9223372036854775807 }");
    const { system, workload } = parseScenario(source, 'shop.yaml');
    expect(system).to.deep.include({ version: '1.10', env: { ZIP: '007', PORT: '80' } });
    expect(workload.template.big).to.equal(9_223_372_036_854_775_807n);
  });
});
