// Faults that a correct application survives, timed or aimed so that they fire.

export const consumes = ({ inputs }) => inputs.length > 0;
export const publishes = ({ output }) => output !== undefined;
export const isProxied = ({ adapter }) => adapter === 'proxy';

/** The pieces from which the faults on one component are written. */
export function aimAt(plan, target, dice) {
  // The traffic lasts for a second or more, so some of it is still to come when a killed program is back.
  const atMs = dice.between(200, 500);
  // A job takes a while to start, so its progress is the clock.
  const afterSent = (count) => ({ when: `components.producer.sent >= ${count}` });
  const timed = plan.entry === 'job' ? afterSent(dice.between(2, 6)) : { at: `${atMs}ms` };
  // An event that the seed picked might be refused, filtered or routed elsewhere. From a set time on, the first to come is hit.
  const seesAll = plan.entry === 'queue' && target.kinds.length === 3 && target.role !== 'filter';
  return {
    dice,
    target,
    component: target.name,
    timed,
    aimed: seesAll && dice.chance(0.7) ? {} : timed,
    count: dice.between(1, 3),
    // Some last longer than `within`, which makes events late and loses none.
    lasting: { ...timed, for: dice.pick(['300ms', '600ms', '1300ms']) },
    // For a fault that fires only if a message meets it, so it outlasts any other that holds the traffic up.
    fromTheStart: { ...(plan.entry === 'job' && afterSent(1)), for: '2500ms' },
    step: dice.pick([
      ...(consumes(target) ? ['deliver', 'ack'] : []),
      ...(publishes(target) ? ['publish'] : []),
    ]),
  };
}

export const outage = ({ component, timed }) => ({
  together: [{ refuse: { component } }, { disconnect: { component } }],
  ...timed,
  for: '400ms',
});

const always = () => true;
const talks = (target) => consumes(target) || publishes(target);
const proxied = (test) => (target) => isProxied(target) && test(target);

/** Each row says which components it suits, and writes the scenario's entry. */
const survivable = [
  [always, ({ component, timed }) => ({ kill: { component }, ...timed })],
  [always, ({ component, timed }) => ({ kill: { component, instance: 'all' }, ...timed })],
  [talks, ({ component, step, aimed }) => ({ kill: { component, after: step }, ...aimed })],
  [talks, ({ component, step, aimed }) => ({ kill: { component, after: step }, ...aimed })],
  [always, ({ component, timed }) => ({ stop: { component }, ...timed })],
  [always, ({ component, lasting }) => ({ pause: { component }, ...lasting })],
  [consumes, ({ component, lasting }) => ({ scale: { component, instances: 0 }, ...lasting })],
  [consumes, ({ component, fromTheStart }) => ({ isolate: { component }, ...fromTheStart })],
  [consumes, ({ component, count, aimed }) => ({ duplicate: { to: component, count }, ...aimed })],
  [publishes, ({ component, count, aimed }) => ({ duplicate: { from: component, count }, ...aimed })],
  [
    consumes,
    ({ component, count, aimed, dice }) => ({
      delay: { to: component, count, by: dice.pick(['200ms', '1300ms']) },
      ...aimed,
    }),
  ],
  // Nothing can overtake an instance's last message, so several are picked.
  [
    ({ prefetch }) => prefetch >= 5,
    ({ component }) => ({ reorder: { to: component, count: 4, within: '500ms' } }),
  ],
  [consumes, ({ component }) => ({ slow: { to: component, by: '15ms' } })],
  [
    proxied(talks),
    ({ component, timed, dice }) => ({
      disconnect: { component, how: dice.pick(['reset', 'close']) },
      ...timed,
    }),
  ],
  [proxied(talks), ({ component, step, aimed }) => ({ disconnect: { component, after: step }, ...aimed })],
  [proxied(talks), ({ component, timed }) => ({ closeChannel: { component }, ...timed })],
  [proxied(talks), ({ component, lasting }) => ({ blackhole: { component }, ...lasting })],
  [proxied(talks), outage],
  [proxied(consumes), ({ component, timed }) => ({ cancelConsumer: { component }, ...timed })],
  [proxied(consumes), ({ component, count, aimed }) => ({ loseAck: { component, count }, ...aimed })],
  [proxied(publishes), ({ component, count, aimed }) => ({ loseConfirm: { component, count }, ...aimed })],
  [proxied(publishes), ({ component, count, aimed }) => ({ nackPublish: { component, count }, ...aimed })],
  [proxied(publishes), ({ component, fromTheStart }) => ({ block: { component }, ...fromTheStart })],
];

export function survivableFault(plan, target, dice) {
  const [, write] = dice.pick(survivable.filter(([suits]) => suits(target)));
  return write(aimAt(plan, target, dice));
}
