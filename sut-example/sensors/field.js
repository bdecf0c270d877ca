// Reports a gateway with two sensors, drains the battery of one, and waits for the Tool to report the violated
// constraint. `eventsim codegen sensors.yaml --out generated --pack` makes the package that it imports.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, newGateway, newSensor } from 'sensors-model';

const client = await connect({ system: 'farm' });

await client.subscribe({ class: 'Violation', operations: ['add'] }, (news) => {
  if (news.kind !== 'add') return;
  const { element, expression, observed } = news.element;
  console.log(`${element} violates ${expression}: ${JSON.stringify(observed)}`);
});

const barn = newSensor({ id: 'barn', name: 'Barn', battery: 50 });
const well = newSensor({ id: 'well', name: 'Well', battery: 90, measures: 'humidity' });
await client.put(newGateway({ id: 'north', site: 'North field', sensors: [barn, well] }));

while (barn.battery > 10) {
  barn.battery -= 10;
  await client.put(barn);
  console.log(`barn has ${barn.battery} %`);
  await sleep(300);
}
await client.close();
