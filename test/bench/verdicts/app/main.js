// `node main.js NAME` plays that component of the plan.json in the current folder. It knows nothing of EventSim.
import { readFileSync } from 'node:fs';
import { connect, declare } from './broker.js';
import { consume } from './consumer.js';
import { sources } from './sources.js';

const read = (file) => JSON.parse(readFileSync(file, 'utf8'));
const name = process.argv[2];

if (name === 'setup') {
  const connection = await connect();
  await declare(await connection.createChannel(), read('definitions.json'));
  await connection.close();
} else {
  const plan = read('plan.json');
  const self = plan.components.find((component) => component.name === name);
  await (sources[self.role] ?? consume)(plan, self);
}
