import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { codeOf, InputError, messageOf } from '../base/errors.js';
import { discoverCommandFor, refuseOtherFile, usualFileIn } from '../simulation/scenario/other-files.js';
import { complain, print, printJson, programName } from './output.js';

const jsonSchema = fileURLToPath(new URL('../../schemas/json/scenario.json', import.meta.url));

const scenario = `# Run it with: eventsim run THIS_FILE
name: orders survive a crash
seed: 7 # decides which events the faults hit

system:
  name: shop
  # setup: ./reset-database.sh
  components:
    # Each command must connect to $AMQP_URL, which leads through EventSim's proxy. Any language will do.
    # For a Node program on amqplib, "adapter: node" also sees inside its handlers.
    billing:
      command: python3 billing.py
      restart: 1s # without this, it stays dead after a kill
    shipping:
      command: python3 shipping.py
      restart: 1s

workload:
  template: { orderId: 'order-\${n}' } # or "file: orders.jsonl", or a .csv
  count: 200
  to: { queue: orders } # or { exchange, routingKey }, or { http: URL }
  rate: 100/s

lifecycle:
  key: body.orderId # how to tell which event a message belongs to, at every hop
  endsAt: [shipping] # an event has succeeded when these have handled it
  within: 10s
  # Commands that print keys, one a line: those that the source took on, and those that the end stored.
  # accepted: psql -At -c 'select id from orders'
  # effects: psql -At -c 'select order_id from shipments'

faults:
  - kill: { component: billing, after: ack }
  # - disconnect: { component: shipping }
  #   at: 1s
  # - drop: { from: billing, to: shipping, count: 5 }
  # - pause: { component: shipping }
  #   when: components.shipping.received >= 50
  #   for: 2s

# What must stay true throughout:
# constraints:
#   shipping: { holds: instances >= 1 && queueDepth < 500, grace: 3s }

# No event may be lost, and no effect doubled. What else must hold at the end:
# expect:
#   - latency.p99 < 500
`;

export function init(path: string, { json }: { json?: boolean }): void {
  if (statSync(path, { throwIfNoEntry: false })?.isFile()) refuseOtherFile(path, readFileSync(path, 'utf8'));
  const forEditors = `# yaml-language-server: $schema=${encodeURI(relative(dirname(path), jsonSchema))}\n`;
  try {
    writeFileSync(path, forEditors + scenario, { flag: 'wx' });
  } catch (error) {
    const reason =
      codeOf(error) === 'EEXIST'
        ? 'it is already there. Name another file: eventsim init other.yaml'
        : messageOf(error);
    throw new InputError(`Cannot write ${path}: ${reason}`);
  }
  if (json) printJson({ file: path });
  else print(`Wrote ${path}. Put your own commands and queue in it, and then: ${programName} run ${path}\n`);
  const usual = usualFileIn('.');
  if (usual)
    complain(
      `There is a ${usual.kind} here. To have a scenario learnt from it, with nothing to type in:\n\n  ${discoverCommandFor(usual.path, usual.kind, 'learnt.yaml')}\n`,
    );
}
