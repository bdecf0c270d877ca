import { join } from 'node:path';
import { eventsim } from './cli.js';
import { folderWith, root } from './files.js';
import { pathWithPython } from './python.js';

/** Each example bug, with the cause that a search must give for it, and the symptom that its finding must show. */
export const bugs = {
  'celery-early-ack': [/^Events are lost in shipping$/, 'early ack'],
  'nest-no-ack': [/^Events are lost in shipping$/, 'early ack'],
  'stale-join': [/^body.rate at shipping is not what it is/, 'different outputs'],
  'total-twice': [/^body.due at shipping is not what it is/, 'different outputs'],
  sigterm: [/^Events are lost in shipping: rejected/, 'rejected events'],
  'ignored-nack': [/shipping when the broker refuses a publish$/, 'refused publishes'],
  'check-then-act': [/^Effects are doubled at shipping$/, 'doubled effects'],
  'dual-write': [/^Events are lost in api: it commits and publishes in two steps$/, 'dual write'],
  'ack-first': [/^Events are lost in shipping$/, 'ack before commit'],
  'no-inbox': [/^Effects are doubled at shipping$/, 'doubled effects'],
  'swallowed-error': [/^Events are lost in shipping when a dependency fails$/, 'error swallowed and acked'],
  'early-ack': [/^Events are lost in billing$/, 'early ack'],
  'auto-ack': [/^Events are lost in billing$/, 'early ack'],
  'no-confirms': [/^Events are lost in billing$/, 'early ack'],
  'double-effect': [/^Effects are doubled at shipping$/, 'doubled effects'],
  transient: [/^Events are lost on the way to shipping$/],
  'no-resubscribe': [/when its connection breaks: .*no consumer/, 'not consuming'],
  'memory-join': [/^Events are lost in shipping$/],
  'poison-loop': [/^A message goes round for ever/, 'poison message'],
  'two-faults': [/^Effects are doubled at shipping$/, 'doubled effects'],
  'closed-channel': [/shipping when its AMQP channel is closed: .*no consumer/, 'not consuming'],
  'cancelled-consumer': [/shipping when its consumer is cancelled: .*no consumer/, 'not consuming'],
  'junk-crash': [/shipping after a junk message|goes round for ever at shipping/],
};

export const bugFile = (name) => join(root, `sut-example/bugs/${name}.yaml`);

export async function withPython(args) {
  const { code, stdout, stderr } = await eventsim([...args, '--json', '--out', join(folderWith(), 'out')], {
    env: { PATH: pathWithPython() },
  });
  if (stdout === '') throw new Error(stderr);
  return { code, ...JSON.parse(stdout) };
}
