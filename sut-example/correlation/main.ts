// One component of the correlation example: `node main.js XStdDev`. It is plain amqplib, and knows nothing of EventSim.
import amqp from 'amqplib';
import { handlerOf } from './environment.js';
import { serveFragile, serveHardened } from './modes.js';
import { componentNamed } from './topology.js';

const name = componentNamed(process.argv[2] ?? '');
const { AMQP_URL = 'amqp://localhost', MODE = 'hardened' } = process.env;
if (MODE !== 'fragile' && MODE !== 'hardened') throw new Error('MODE is fragile or hardened');

const handle = handlerOf(name, MODE === 'hardened');
const connection = await amqp.connect(AMQP_URL, { noDelay: true });
if (MODE === 'hardened') await serveHardened(await connection.createConfirmChannel(), name, handle);
else await serveFragile(await connection.createChannel(), name, handle);
