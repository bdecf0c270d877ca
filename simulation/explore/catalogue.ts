import type { ExploredKind } from '../scenario/explored-kinds.js';
import type { Trait } from './system-profile.js';

export type Entry = Record<string, unknown>;

/** Where a fault is tried. `via` is the sender, queue or dependency, for a fault that is tried once for each of those. */
export interface Site {
  component: string;
  via: string;
  /** How long a fault lasts that holds events up. It is short enough that no event misses `lifecycle.within`. */
  briefly: string;
}

/** What goes wrong, in the words that end the sentence "Events are lost in billing …". */
export const occasions = {
  death: 'when it dies',
  connection: 'when its connection breaks',
  channel: 'when its AMQP channel is closed',
  cancel: 'when its consumer is cancelled',
  junk: 'after a junk message',
  nack: 'when the broker refuses a publish',
  dependency: 'when a dependency fails',
  repeat: 'when a message comes twice',
  wait: 'when messages are held up',
  replica: 'with a second instance',
  broker: 'when the broker restarts',
  node: 'when a node of the cluster fails',
  alarm: 'when the broker blocks its publishers',
  drop: 'when a message is dropped',
  purge: 'when a queue is purged',
} as const;

export type Occasion = keyof typeof occasions;

/** One kind of fault that the explorer tries at each component. It is a row of the matrix. */
export interface Column {
  title: string;
  kind: ExploredKind;
  occasion: Occasion;
  /** It is tried only at components that were seen to have this trait. */
  needs: Trait;
  /** Traits that make the fault likely to do harm. At a component with one of them, it is tried first. */
  hints?: Trait[];
  /** What carries the fault out, unless either adapter can: the proxy, or a signal to the process. */
  means?: 'proxy' | 'process';
  /** It is tried once for each of these that the component has. */
  each?: 'sender' | 'queue' | 'dependency' | 'readDependency';
  /** It starts at a time, and is not aimed at an event. */
  isTimed?: true;
  /** The component runs twice. */
  hasReplica?: true;
  entries(site: Site): Entry[];
}

type Aim = { before: string } | { after: string };

const aimInWords = (aim: Aim): string => Object.entries(aim).flat().join(' ');

const kill = (aim: Aim, needs: Trait, hints: Trait[] = []): Column => ({
  title: `kill ${aimInWords(aim)}`,
  kind: 'kill',
  occasion: 'death',
  needs,
  hints,
  means: 'process',
  entries: ({ component }) => [{ kill: { component, ...aim } }],
});

const byProxy = (
  title: string,
  kind: ExploredKind,
  occasion: Occasion,
  needs: Trait,
  entries: Column['entries'],
): Column => ({
  title,
  kind,
  occasion,
  needs,
  means: 'proxy',
  entries,
});

const cut = (after: string, needs: Trait): Column =>
  byProxy(`cut after ${after}`, 'disconnect', 'connection', needs, ({ component }) => [
    { disconnect: { component, after } },
  ]);

const timed = (column: Column): Column => ({ ...column, isTimed: true });

const blackhole = (title: string, direction: string): Column =>
  timed(
    byProxy(title, 'blackhole', 'wait', 'usesBroker', ({ component, briefly }) => [
      { blackhole: { component, direction }, for: briefly },
    ]),
  );

export const onHop = (to: string, from = ''): Entry => ({ ...(from !== '' && { from }), to, count: 1 });

const onMessage = (
  kind: ExploredKind,
  occasion: Occasion,
  more: (site: Site) => Entry = () => ({}),
): Column => ({
  title: kind,
  kind,
  occasion,
  needs: 'receives',
  each: 'sender',
  entries: (site) => [{ [kind]: { ...onHop(site.component, site.via), ...more(site) } }],
});

const onCall = (title: string, kind: 'failCall' | 'loseReply'): Column => ({
  title,
  kind,
  occasion: 'dependency',
  needs: 'calls',
  each: 'readDependency',
  entries: ({ component, via: dependency }) => [{ [kind]: { component, dependency } }],
});

/** Breaks the connections, and lets no new one through for a second, in which even a restarted program tries again. */
export const outage = (target: Entry, ...meanwhile: Entry[]): Entry => ({
  together: [{ refuse: target, for: '1s' }, { disconnect: target }, ...meanwhile],
});

/** Every fault that the explorer knows, in the order in which they are tried, except for those that a trait moves to the front. */
export const columns: readonly Column[] = [
  kill({ after: 'ack' }, 'acks', ['acksEarly', 'joins']),
  byProxy('lose ack', 'loseAck', 'connection', 'acks', ({ component }) => [{ loseAck: { component } }]),
  kill({ after: 'deliver' }, 'receives', ['autoAcks']),
  kill({ after: 'commit' }, 'commits'),
  onCall('call fails', 'failCall'),
  onCall('lose reply', 'loseReply'),
  byProxy('lose confirm', 'loseConfirm', 'connection', 'confirms', ({ component }) => [
    { loseConfirm: { component } },
  ]),
  // This is only for publishers without confirms. With confirms, a cut at this step is the same as "lose confirm".
  { ...cut('publish', 'skipsConfirms'), hints: ['skipsConfirms'] },
  onMessage('duplicate', 'repeat'),
  byProxy('nack', 'nack', 'nack', 'confirms', ({ component }) => [{ nackPublish: { component } }]),
  kill({ before: 'ack' }, 'acks'),
  kill({ before: 'publish' }, 'publishes'),
  kill({ after: 'publish' }, 'publishes'),
  kill({ after: 'confirm' }, 'confirms'),
  kill({ before: 'commit' }, 'commits'),
  kill({ before: 'request' }, 'requests'),
  kill({ after: 'request' }, 'requests'),
  cut('deliver', 'receives'),
  timed(
    byProxy('close channel', 'closeChannel', 'channel', 'usesBroker', ({ component }) => [
      { closeChannel: { component } },
    ]),
  ),
  timed(
    byProxy('cancel consumer', 'cancelConsumer', 'cancel', 'receives', ({ component }) => [
      { cancelConsumer: { component } },
    ]),
  ),
  timed({
    title: 'junk message',
    kind: 'junk',
    occasion: 'junk',
    needs: 'receives',
    each: 'queue',
    entries: ({ component, via: queue }) => [
      { traffic: { to: component, queue, kind: 'junk', size: '100B', count: 1 } },
    ],
  }),
  timed({
    title: 'SIGTERM',
    kind: 'stop',
    occasion: 'death',
    needs: 'isActive',
    means: 'process',
    entries: ({ component }) => [{ stop: { component } }],
  }),
  // A heartbeat may take minutes to run out. What it ends in is a closed connection, so that is done during the pause.
  timed({
    title: 'pause past the heartbeat',
    kind: 'pause',
    occasion: 'connection',
    needs: 'usesBroker',
    means: 'proxy',
    entries: ({ component, briefly }) => [
      {
        together: [
          { pause: { component, instance: 'all' }, for: briefly },
          { disconnect: { component }, at: '50ms' },
        ],
      },
    ],
  }),
  timed({
    title: 'dependency down',
    kind: 'dependencyDown',
    occasion: 'dependency',
    needs: 'connects',
    each: 'dependency',
    entries: ({ component, via: dependency }) => [outage({ component, dependency })],
  }),
  {
    title: 'dependency slow',
    kind: 'dependencySlow',
    occasion: 'dependency',
    needs: 'calls',
    each: 'readDependency',
    entries: ({ component, via: dependency, briefly }) => [
      { delayReply: { component, dependency, by: briefly } },
    ],
  },
  timed(
    byProxy('refuse connections', 'refuse', 'connection', 'usesBroker', ({ component }) => [
      outage({ component }),
    ]),
  ),
  blackhole('black hole to the broker', 'toBroker'),
  blackhole('black hole from the broker', 'fromBroker'),
  timed(
    byProxy('block', 'block', 'wait', 'publishes', ({ component, briefly }) => [
      { block: { component }, for: briefly },
    ]),
  ),
  onMessage('delay', 'wait', ({ briefly }) => ({ by: briefly })),
  onMessage('reorder', 'wait', ({ briefly }) => ({ within: briefly })),
  // Two copies from the sender go to the queue's consumers in turn, whereas a copy of a delivery stays with its instance.
  {
    title: 'duplicate at two instances',
    kind: 'secondInstance',
    occasion: 'replica',
    needs: 'hasSender',
    each: 'sender',
    hasReplica: true,
    entries: ({ via: from }) => [{ duplicate: { from, percent: 50 } }],
  },
  {
    title: 'second instance',
    kind: 'secondInstance',
    occasion: 'replica',
    needs: 'receives',
    hasReplica: true,
    entries: () => [],
  },
  onMessage('drop', 'drop'),
  // Messages wait in a queue only while its consumer is away.
  timed({
    ...byProxy('purge', 'purge', 'purge', 'receives', ({ component, via: queue }) => [
      outage({ component }, { purgeQueue: { queue }, at: '500ms' }),
    ]),
    each: 'queue',
  }),
];

export const restartColumn = 'broker restart';
