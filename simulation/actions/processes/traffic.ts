import { createHash } from 'node:crypto';
import type { ConfirmChannel, Options } from 'amqplib';
import { nowMs, sleep, withTimeout } from '../../../base/clock.js';
import { messageOf } from '../../../base/errors.js';
import { closeConnection } from '../../../rabbitmq/client/link.js';
import { quoted } from '../../../base/text.js';
import { originHeader, staleRun, stampOrigin } from '../../../schemas/origin.js';
import { trafficComponent } from '../../../schemas/routing.js';
import { directReplyTo } from '../../../rabbitmq/model/topology.js';
import { OptionError } from '../../scenario/fault-plan.js';
import { templateProblem } from '../../scenario/template.js';
import { type Activation, defineAction } from '../core/action.js';
import type { BrokerControl, ExtraEvents } from '../core/ports.js';

interface Extra {
  content: Buffer;
  properties: Options.Publish;
}

const defaultJunkBytes = 10_000;
const maxUnconfirmed = 100;
const chunk = 100;

function* junk(salt: string, bytes: number): Generator<Extra> {
  for (let index = 0; ; index++)
    yield {
      content: createHash('shake256', { outputLength: bytes }).update(`${salt} ${index}`).digest(),
      properties: { persistent: true },
    };
}

/** Makes events like the workload's. Throws if one has the key of a real event, since it could hide that event's loss. */
function* valid(source: ExtraEvents, queue: string, template: unknown, bytes: number): Generator<Extra> {
  const workload = {
    properties: {},
    rate: 1,
    ...source.workloadSpec,
    file: undefined,
    key: undefined,
    to: { queue },
    count: chunk,
    ...(template !== undefined && { template, samples: undefined }),
  };
  if (workload.template === undefined && workload.samples === undefined)
    throw new Error('valid traffic needs a template, as the workload has none');
  for (;;) {
    const events = source.make(workload);
    const taken = events.flatMap(({ keys }) => keys).find((key) => source.isKeyTaken(key));
    if (taken !== undefined) throw new Error(`its key ${quoted(taken)} is that of another event`);
    const texts = new Set(events.map(({ content }) => content));
    source.encode(events);
    for (const { content, properties } of events) {
      // A body that is still text is padded to the wanted size with spaces, which JSON parsers ignore.
      const spaces = texts.has(content) ? Math.max(0, bytes - content.length) : 0;
      yield { content: Buffer.concat([content, Buffer.alloc(spaces, ' ')]), properties };
    }
  }
}

async function send(
  activation: Activation,
  broker: BrokerControl,
  queue: string,
  extras: Iterable<Extra>,
  perSecond: number,
  count: number,
): Promise<void> {
  // With a `for` or a `count` it may outlast the workload. Without either, it ends with the workload.
  const signal =
    activation.forMs === undefined && count === Infinity
      ? AbortSignal.any([activation.ending, activation.trafficEnd])
      : activation.ending;
  const { header } = stampOrigin({
    run: staleRun,
    incarnation: '',
    number: 0,
    component: trafficComponent,
    keys: [],
  });
  const connection = await broker.connect('eventsim traffic');
  try {
    const channel = (await connection.createConfirmChannel()).on('error', () => {});
    const startMs = nowMs();
    let sent = 0;
    for (const { content, properties } of extras) {
      await sleep(startMs + (sent * 1000) / perSecond - nowMs(), signal).catch(() => {});
      if (signal.aborted) break;
      const headers = { ...(properties.headers as object | undefined), [originHeader]: header };
      channel.sendToQueue(queue, content, { ...properties, headers }, (error: unknown) => {
        if (!error) activation.fired();
      });
      if (++sent >= count) break;
      if (sent % maxUnconfirmed === 0) await confirmed(channel);
    }
    await confirmed(channel);
  } finally {
    await closeConnection(connection);
  }
}

/** A full queue may nack some messages. That is no error: they just don't count as fired. */
const confirmed = (channel: ConfirmChannel): Promise<void> =>
  withTimeout(
    channel.waitForConfirms().catch(() => {}),
    30_000,
    'A confirm',
  );

export const traffic = defineAction({
  description: 'Sends extra messages to a queue, to add load or junk',
  options: {
    to: { type: 'component', description: 'The component to send to, if it reads just one queue' },
    queue: { type: 'route', description: 'The queue to send to' },
    kind: {
      type: 'choice',
      choices: ['junk', 'valid'],
      default: 'junk',
      description: 'Random bytes from the seed, or well-formed events with keys of their own',
    },
    size: {
      type: 'size',
      max: 16 * 2 ** 20,
      description: 'The size of each message',
    },
    rate: { type: 'rate', default: '10/s', description: 'How fast to send them' },
    count: { type: 'integer', min: 1, description: 'How many' },
    template: {
      type: 'value',
      description: 'The body of valid messages, by default the template of the workload',
    },
  },
  plan({ to, queue, kind, size, rate, count, template }) {
    if (to === undefined && queue === undefined) throw new OptionError('Give to or queue.');
    if (kind === 'junk' && template !== undefined) throw new OptionError('A template needs kind: valid.');
    const problem = templateProblem(template, false);
    if (problem) throw new OptionError(problem.message);
    return {
      label: `${kind} → ${to ?? queue}`,
      planned: count,
      timing: 'state',
      async start(activation, { broker, observed, extraEvents }) {
        const { topology } = observed;
        const read = [...topology.queues].filter(
          (name) => name !== directReplyTo && topology.consumersOf(name).includes(to ?? ''),
        );
        const [target, ...others] = queue === undefined ? read : [queue];
        if (target === undefined || !(await broker.inspector.hasQueue(target)))
          return activation.missed('there was no queue to send to');
        if (others.length > 0)
          return activation.failed(`say with queue which of ${read.join(', ')} is meant`);
        const bytes = Math.ceil(size ?? (kind === 'junk' ? defaultJunkBytes : 0));
        const extras =
          kind === 'junk' ? junk(activation.salt, bytes) : valid(extraEvents, target, template, bytes);
        await send(activation, broker, target, extras, rate, count ?? Infinity).catch((error: unknown) =>
          activation.failed(messageOf(error)),
        );
      },
    };
  },
});
