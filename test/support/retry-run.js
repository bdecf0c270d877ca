import { Story } from './story.js';

/**
 * Plays a backlog that is retried in turn, by requeueing, by a dead-letter loop or by publishing again. Some deliveries
 * are held for rounds, workers are killed, and a few events get through. Late in the run, a worker may publish twice for
 * an old delivery, and an event may reach the sink by a second queue. Only old steps show those to be a sibling and a join.
 */
export function retryRun(random, count, rounds) {
  const story = new Story();
  const start = () => story.start('sink', 'in').consumes('side');
  const workers = [start(), start()];
  const style = ['requeued', 'rejected', 'published'][random.below(3)];
  let backlog = Array.from({ length: count }, (_, n) => ({ message: story.emit(`order-${n}`), flags: [] }));
  const [held, forwarded] = [[], []];

  function attempt({ message, flags }) {
    const index = random.below(workers.length);
    const delivery = workers[index].take(message, { flags });
    if (random.chance(1 / rounds / 3)) return (delivery.does('acked', 'finished'), []);
    if (random.chance(0.005)) {
      workers[index].ending = 'killed';
      workers[index] = start();
      return [{ message, flags: [...flags, 'redelivered'] }];
    }
    const kinds = [style === 'published' ? 'acked' : style, random.chance(0.5) ? 'threw' : 'finished'];
    const next =
      style === 'published'
        ? { message: delivery.send('in'), flags: [] }
        : { message, flags: [style === 'requeued' ? 'redelivered' : 'deadLettered'] };
    if (style === 'published') forwarded.push(delivery);
    if (random.chance(0.1)) held.push(() => delivery.does(...kinds));
    else delivery.does(...kinds);
    return [next];
  }

  for (let round = 0; round < rounds; round++) {
    backlog = backlog.flatMap(attempt);
    if (random.chance(0.2)) for (const settle of held.splice(0)) settle();
  }
  if (random.chance(0.5)) forwarded[0]?.send('in');
  if (random.chance(0.5)) workers[0].handle(story.emit('order-0', 'side'));
  return { story };
}

/** The batches in the order in which they were sent. With `random`, some come much later, or come again. */
export function arrivalsInTurn({ processes, nowMs }, size, random) {
  const delaysOf = () => {
    if (!random?.chance(0.1)) return [0];
    return [random.below(nowMs), ...(random.chance(0.5) ? [0] : [])];
  };
  return processes
    .flatMap((process) => process.batches(size))
    .flatMap((batch) => delaysOf().map((delayMs) => [batch, batch.sentAtMs + delayMs]))
    .sort(([, a], [, b]) => a - b);
}
