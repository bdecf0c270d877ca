// `node --import eventsim/register app.js` observes every channel of every copy of amqplib that the program loads.
import Module from 'node:module';
import { parse } from 'node:path';

interface ChannelExports {
  BaseChannel?: { prototype: { allocate?: (this: object) => unknown; dispatchMessage?: unknown } };
}

interface ConnectionExports {
  Connection?: {
    prototype: {
      freshChannel?: unknown;
      open: (this: object, fields: { frameMax: number }, done: unknown) => unknown;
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
  // The probe starts with the first channel, so a launcher such as npm, which inherits this hook, stays silent.
  prototype.allocate = function () {
    processProbe.wrap(this, processProbe.defaultComponent || parse(process.argv[1] ?? 'node').name);
    return allocate.call(this);
  };
}

/** amqplib before 0.10.7 asks for 4,096-byte frames, which RabbitMQ 4.1 refuses. A run's broker may be newer than the program's own. */
function raiseFrameSize({ Connection }: ConnectionExports): void {
  const prototype = Connection?.prototype;
  if (!process.env.EVENTSIM_TESTBED || !prototype?.freshChannel || !isNew(prototype)) return;
  const { open } = prototype;
  prototype.open = function (fields, done) {
    return open.call(this, { ...fields, frameMax: fields.frameMax && Math.max(fields.frameMax, 8192) }, done);
  };
}

// amqplib is CommonJS inside, so its files pass through here even when the program uses `import`.
const modules = Module.prototype as { require: (this: unknown, id: string) => unknown };
const { require: load } = modules;
modules.require = function (id) {
  const exports = load.call(this, id);
  if (id === './channel' && exports) observeChannels(exports);
  if (id === './connection' && exports) raiseFrameSize(exports);
  return exports;
};

// Only now, since the program may share our copy of amqplib.
const { processProbe } = await import('./process-probe.js');
