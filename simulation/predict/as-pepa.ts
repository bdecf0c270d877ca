import { plain } from '../../base/text.js';
import { capacityOf, type Station } from './queueing.js';

const [maxStations, roughStates, maxRoom] = [3, 20_000, 100];

const figure = (value: number): string => String(Number(value.toPrecision(6)));

/**
 * Writes a PEPA model of the system, in which its busiest components are bounded queues in a row. The others are left
 * out to keep the number of states small.
 */
export function asPepa(all: readonly Station[], perSecond: number): string {
  const busiest = all
    .filter(({ service }) => service.mean > 0)
    .sort((a, b) => capacityOf(a) - capacityOf(b))
    .slice(0, maxStations);
  const room = Math.min(maxRoom, Math.floor(roughStates ** (1 / busiest.length)) - 1);
  const stations = all
    .filter((station) => busiest.includes(station))
    .map((station, index) => {
      const id = `${index + 1}_${station.name.replace(/\W/g, '_')}`;
      const servers = station.instances * station.concurrency;
      // If a station has more servers than half its queue's room, it is modelled by fewer and faster ones with the same
      // total capacity.
      const kept = Math.min(servers, room >> 1);
      return {
        ...station,
        id,
        kept,
        rate: capacityOf(station) / kept,
        queue: (length: number) => `Queue${id}_${length}`,
      };
    });
  const entryOf = (index: number): string => (index === 0 ? 'arrive' : `done${stations[index - 1]?.id}`);
  return [
    '// Rates are per second. Times are exponential, and a full queue holds up the one before it.',
    ...all
      .filter((station) => !busiest.includes(station))
      .map(({ name }) => `// ${plain(name)} is less busy, and left out.`),
    `arrival = ${figure(perSecond)};`,
    ...stations.map(({ id, rate }) => `service${id} = ${figure(rate)};`),
    '',
    'Source = (arrive, arrival).Source;',
    ...stations.flatMap(({ id, name, kept, queue }, index) => [
      '',
      `// ${plain(name)}: how many events it has, of which it works on up to ${kept}.`,
      ...Array.from({ length: room + 1 }, (_, length) => {
        const more = length < room ? [`(${entryOf(index)}, infty).${queue(length + 1)}`] : [];
        const fewer =
          length > 0 ? [`(done${id}, ${Math.min(length, kept)} * service${id}).${queue(length - 1)}`] : [];
        return `${queue(length)} = ${[...more, ...fewer].join(' + ')};`;
      }),
    ]),
    '',
    `Source${stations.map(({ queue }, index) => ` <${entryOf(index)}> ${queue(0)}`).join('')}`,
    '',
  ].join('\n');
}
