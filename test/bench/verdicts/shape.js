// The shape of a correct application: its events, its components, and the links between them.

const eventCount = 30;

/** A filter discards the kind `test`, and a router sends `express` one way and the rest another. */
const kinds = ['express', 'standard', 'express', 'standard', 'test'];

function eventsOf(dice) {
  const hasNumbers = dice.chance(0.2);
  const fixedParts = dice.pick([undefined, undefined, 2, 3]);
  const deck = Array.from({ length: eventCount }, (_, index) => kinds[index % kinds.length]);
  return dice.shuffled(deck).map((kind, index) => ({
    id: hasNumbers ? 1001 + index : `order-${index + 1}`,
    n: index + 1,
    kind,
    items: Array.from({ length: fixedParts ?? dice.between(1, 4) }, () => `sku-${dice.between(1, 3)}`),
  }));
}

class Builder {
  components = [];
  /** The kinds of event that come this far, and whether they come in parts. */
  flow = { kinds: [...new Set(kinds)], inParts: false };

  constructor(dice) {
    this.dice = dice;
    this.adapters = dice.pick([['proxy'], ['proxy'], ['node'], ['proxy', 'node']]);
  }

  add(name, role, rest) {
    const { dice } = this;
    const component = {
      name,
      role,
      adapter: dice.pick(this.adapters),
      instances: 1,
      inputs: [],
      ...this.flow,
      ...rest,
    };
    this.components.push(component);
    return component;
  }

  consumer(name, role, rest) {
    const { dice } = this;
    const prefetch = dice.pick([1, 5, 20, 100]);
    const acksInBatches = role === 'sink' && prefetch >= 20 && dice.chance(0.3);
    const mayRetry = role !== 'join' && !acksInBatches;
    return this.add(name, role, {
      instances: dice.pick([1, 1, 1, 2]),
      prefetch,
      workMs: dice.pick(prefetch === 1 ? [0, 3] : [0, 5, 25]),
      publishesApart: dice.chance(0.25),
      publishesAtOnce: dice.chance(0.5),
      acksInBatches,
      retry:
        mayRetry && dice.chance(0.25)
          ? { by: dice.pick(['requeue', 'republish', 'deadLetter']), delayMs: dice.pick([100, 400, 1400]) }
          : undefined,
      ...rest,
    });
  }

  /** Gives each receiver a queue for what the sender publishes. Only a consumer sends to several queues one by one. */
  link(sender, receivers, isRouted = false) {
    const { dice } = this;
    const mayLoop = receivers.length === 1 || sender.inputs.length > 0;
    const type = dice.pick([
      'direct',
      'topic',
      'headers',
      ...(isRouted ? [] : ['fanout']),
      ...(mayLoop ? ['default', 'default'] : []),
    ]);
    const targets = receivers.map((receiver) => {
      const queue = receiver.role === 'join' ? `${receiver.name}.${sender.name}` : receiver.name;
      receiver.inputs.push(queue);
      const queueArguments = dice.chance(0.15) ? { 'x-queue-type': 'quorum' } : {};
      return { queue, kinds: receiver.kinds, arguments: queueArguments };
    });
    sender.output = { type, exchange: type === 'default' ? '' : `from-${sender.name}`, targets };
  }

  /** Adds one consumer behind `sender`. */
  append(sender, name, role) {
    const receiver = this.consumer(name, role);
    this.link(sender, [receiver]);
    return receiver;
  }
}

function addSource(builder, entry) {
  if (entry === 'queue') return { name: 'workload', inputs: [] };
  if (entry === 'job') return builder.add('producer', 'job', { publishesAtOnce: builder.dice.chance(0.5) });
  if (entry === 'api') return builder.add('api', 'api');
  builder.add('api', 'outboxApi');
  return builder.add('outbox', 'outbox');
}

function addMiddle(builder, source) {
  const { dice } = builder;
  let last = source;
  if (dice.chance(0.25)) {
    last = builder.append(last, 'screen', 'filter');
    builder.flow = { ...builder.flow, kinds: ['express', 'standard'] };
  }
  const middle = dice.pick([
    'none',
    'relay',
    'relay',
    'split',
    'split',
    'split',
    'gather',
    'diamond',
    'diamond',
  ]);
  if (middle === 'relay') return builder.append(last, 'billing', 'relay');
  if (middle === 'diamond') {
    const branches = [
      builder.consumer('pricing', 'relay'),
      builder.consumer('stock', 'relay', { prefetch: 20, workMs: 120 }),
    ];
    builder.link(last, branches);
    const join = builder.consumer('merge', 'join');
    for (const branch of branches) builder.link(branch, [join]);
    return join;
  }
  if (middle === 'none') return last;
  last = builder.append(last, 'splitter', 'split');
  builder.flow = { ...builder.flow, inParts: true };
  if (dice.chance(0.4)) last = builder.append(last, 'picking', 'relay');
  if (middle === 'split') return last;
  last = builder.append(last, 'packing', 'gather');
  builder.flow = { ...builder.flow, inParts: false };
  return last;
}

function addEnds(builder, last, ending) {
  const { kinds: all } = builder.flow;
  const share = (wanted) => (ending === 'router' ? { kinds: wanted } : {});
  const ends = [builder.consumer('shipping', 'sink', share(all.filter((kind) => kind !== 'express')))];
  if (ending !== 'single') ends.push(builder.consumer('courier', 'sink', share(['express'])));
  builder.link(last, ends, ending === 'router');
}

export function shapeOf(dice) {
  const builder = new Builder(dice);
  const entry = dice.pick(['queue', 'queue', 'queue', 'job', 'api', 'outbox']);
  const ending = dice.pick(['single', 'single', 'single', 'fanOut', 'fanOut', 'router']);
  const source = addSource(builder, entry);
  addEnds(builder, addMiddle(builder, source), ending);
  const { components } = builder;
  const callerRetries = dice.chance(0.6);
  const isTraceable = entry === 'queue' && components.every(({ adapter }) => adapter === 'node');
  return {
    entry,
    ending,
    events: eventsOf(dice),
    // A caller that does not retry needs the API to be back before the last event.
    perSecond:
      ['api', 'outbox'].includes(entry) && !callerRetries ? 12 : dice.pick([20, entry === 'job' ? 20 : 30]),
    callerRetries,
    keyIn: dice.pick([
      'body',
      'body',
      'body',
      entry === 'queue' || entry === 'job' ? 'header' : 'body',
      isTraceable ? 'nowhere' : 'body',
    ]),
    stamp: dice.pick(['none', 'none', 'body', 'body', 'messageId']),
    declaredBy: dice.pick(['programs', 'programs', 'definitions', 'setup']),
    workloadOutput: entry === 'queue' ? source.output : undefined,
    components,
  };
}

/** What a scenario can give as `parts`. An expression reads the workload's event, and a job has no workload. */
export function statedParts({ entry, events }) {
  const sizes = new Set(events.map(({ items }) => items.length));
  if (sizes.size === 1) return [...sizes][0];
  return entry === 'job' ? undefined : 'size(body.items)';
}
