/**
 * `node --import eventsim/register app.js` observes every channel of every copy of amqplib that the program loads, with
 * no change to the program. The module exports nothing, and takes its settings from the environment:
 *
 * - EVENTSIM_BROKER_URL is the broker to report to. The default is AMQP_URL.
 * - EVENTSIM_COMPONENT names the component. The default is the name of the program's script.
 * - EVENTSIM_SYSTEM and EVENTSIM_SYSTEM_VERSION name the system that it belongs to.
 * - EVENTSIM_FAULTS must be `on` for the probe to obey fault commands.
 *
 * @module
 */
import Module from 'node:module';
import { parse } from 'node:path';
import { amqplibSockets, noteObstacle, watchForOtherClients } from './obstacles.js';

interface ChannelExports {
  BaseChannel?: { prototype: { allocate?: (this: object) => unknown; dispatchMessage?: unknown } };
}

type Opened = (error: unknown, ...rest: unknown[]) => unknown;

interface ConnectionExports {
  Connection?: {
    prototype: {
      freshChannel?: unknown;
      open: (this: { stream: object }, fields: { frameMax: number }, done: Opened) => unknown;
    };
  };
}

const patched = new WeakSet<object>();
const isNew = (prototype: object): boolean =>
  !patched.has(prototype) && patched.add(prototype).has(prototype);

function observeChannels({ BaseChannel }: ChannelExports): void {
  const prototype = BaseChannel?.prototype;
  const allocate = prototype?.allocate;
  if (!allocate || !prototype.dispatchMessage || !isNew(prototype)) return;
  // The probe connects only when the first channel opens, so a launcher such as npm, which inherits this hook, does not
  // report as a component.
  prototype.allocate = function () {
    processProbe.wrap(this, processProbe.defaultComponent || parse(process.argv[1] ?? 'node').name);
    return allocate.call(this);
  };
}

/** In a run, watches each handshake, so that a program which cannot connect can be told from one that never tried. */
function observeHandshakes({ Connection }: ConnectionExports): void {
  const prototype = Connection?.prototype;
  if (!process.env.EVENTSIM_TESTBED || !prototype?.freshChannel || !isNew(prototype)) return;
  const { open } = prototype;
  prototype.open = function (fields, done) {
    amqplibSockets.add(this.stream);
    // amqplib before 0.10.7 asks for 4,096-byte frames, which RabbitMQ 4.1 refuses. A run's broker may be newer than
    // the one that the program normally uses.
    const frameMax = fields.frameMax && Math.max(fields.frameMax, 8192);
    return open.call(this, { ...fields, frameMax }, (error, ...rest) => {
      if (error) noteObstacle('the broker turned it away. Check its user, its password and its vhost');
      return done(error, ...rest);
    });
  };
}

// amqplib is CommonJS inside, so its files pass through here even when the program uses `import`.
const modules = Module.prototype as { require: (this: unknown, id: string) => unknown };
const { require: load } = modules;
modules.require = function (id) {
  const exports = load.call(this, id);
  if (id === './channel' && exports) observeChannels(exports);
  if (id === './connection' && exports) observeHandshakes(exports);
  return exports;
};

watchForOtherClients();

// The probe imports amqplib itself, and the program may share that copy, so the hook above must be in place first.
const { processProbe } = await import('./process-probe.js');
