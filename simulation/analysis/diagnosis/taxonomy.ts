// The faults, their classes and their sources follow the taxonomy of Hummer, Inzinger, Leitner, Satzger and Dustdar
// (DEBS 2012). The assignment of classes and sources to each fault is model-labelled, except for the classes of the
// overloaded channel, which are the authors' own.
import type { SymptomName } from './symptoms.js';

type Phase = 'development' | 'operational';
type Level = 'platform' | 'business logic';
type Boundary = 'internal' | 'external';
type Persistence = 'persistent' | 'transient';
type Dimension = 'software' | 'hardware';
type Origin = 'natural' | 'human-made';
type Capability = 'accidental' | 'incompetence';
type Source =
  'environment' | 'external input' | 'code functions' | 'system state' | 'software assets' | 'concepts';

export interface TaxonomyFault {
  name: string;
  area: string;
  classes: `${Phase}, ${Level}, ${Boundary}, ${Persistence}, ${Dimension}, ${Origin}, ${Capability}`;
  sources: Source[];
  /** The kinds of fault with which a scenario can bring it about. Empty if it cannot be injected. */
  injectedBy: string[];
  /** The symptoms for which it is a possible cause. Empty if it cannot be detected. */
  shownBy: SymptomName[];
  /** For the manual: why it cannot be injected, or cannot be detected. */
  whyNot?: string;
}

/** The possible causes of a finding. causes.ts picks and ranks those that fit. */
export const taxonomy: readonly TaxonomyFault[] = [
  {
    name: 'overloaded channel',
    area: 'publish/subscribe',
    classes: 'operational, platform, external, transient, software, human-made, accidental',
    sources: ['external input'],
    injectedBy: ['traffic', 'slow'],
    shownBy: [
      'slow channel',
      'overflowing queue',
      'refused publishes',
      'foreign messages',
      'lost by a setting',
    ],
  },
  {
    name: 'outdated subscription',
    area: 'publish/subscribe',
    classes: 'operational, platform, internal, persistent, software, human-made, accidental',
    sources: ['system state'],
    injectedBy: ['unbind', 'cancelConsumer'],
    shownBy: ['vanished messages', 'no consumer', 'not consuming', 'lost by a setting'],
  },
  {
    name: 'duplicate subscription',
    area: 'publish/subscribe',
    classes: 'operational, platform, internal, persistent, software, human-made, incompetence',
    sources: ['system state', 'code functions'],
    injectedBy: [],
    shownBy: ['doubled consumers', 'duplicates'],
    whyNot: 'Only the application can subscribe, but `duplicate` has the same effect.',
  },
  {
    name: 'inaccessible consumer',
    area: 'publish/subscribe',
    classes: 'operational, platform, external, transient, software, natural, accidental',
    sources: ['environment'],
    injectedBy: ['pause', 'isolate', 'blackhole', 'scale'],
    shownBy: ['not consuming', 'no consumer', 'slow channel', 'closed by the broker', 'lost by a setting'],
  },
  {
    name: 'endpoint address change',
    area: 'interaction',
    classes: 'operational, platform, external, persistent, software, human-made, accidental',
    sources: ['environment'],
    injectedBy: ['deleteQueue', 'misroute'],
    shownBy: [
      'missing queue',
      'rerouted messages',
      'unroutable messages',
      'vanished messages',
      'closed by the broker',
      'lost by a setting',
    ],
  },
  {
    name: 'unmatchable filter',
    area: 'interaction',
    classes: 'development, business logic, internal, persistent, software, human-made, incompetence',
    sources: ['code functions', 'concepts'],
    injectedBy: ['unbind'],
    shownBy: ['unroutable messages', 'starved consumer', 'vanished messages', 'lost by a setting'],
  },
  {
    name: 'event loss',
    area: 'interaction',
    classes: 'operational, platform, internal, transient, software, natural, accidental',
    sources: ['environment', 'code functions'],
    injectedBy: ['drop', 'purgeQueue', 'nackPublish', 'failCall'],
    shownBy: [
      'vanished messages',
      'early ack',
      'swallowed events',
      'refused publishes',
      'stuck join',
      'ack before commit',
      'error swallowed and acked',
    ],
  },
  {
    name: 'garbled event order',
    area: 'interaction',
    classes: 'operational, platform, internal, transient, software, natural, accidental',
    sources: ['concepts', 'environment'],
    injectedBy: ['reorder', 'delay'],
    shownBy: ['out of order'],
  },
  {
    name: 'unparseable data format',
    area: 'interaction',
    classes: 'development, business logic, external, persistent, software, human-made, accidental',
    sources: ['external input'],
    injectedBy: ['corrupt', 'traffic'],
    shownBy: ['rejected events', 'poison message', 'altered messages', 'foreign messages'],
  },
  {
    name: 'buffer overflow',
    area: 'stream processing',
    classes: 'operational, platform, internal, transient, software, human-made, accidental',
    sources: ['external input', 'system state'],
    injectedBy: ['traffic'],
    shownBy: ['overflowing queue', 'vanished messages'],
  },
  {
    name: 'node failure',
    area: 'stream processing',
    classes: 'operational, platform, external, transient, hardware, natural, accidental',
    sources: ['environment'],
    injectedBy: ['kill', 'killSource', 'restartBroker'],
    shownBy: ['node failure', 'broker away', 'early ack', 'no consumer', 'duplicates'],
  },
  {
    name: 'race condition',
    area: 'stream processing',
    classes: 'development, business logic, internal, transient, software, human-made, incompetence',
    sources: ['code functions', 'concepts'],
    injectedBy: [],
    shownBy: [],
    whyNot:
      'No adapter sees the threads or stores that race, though `reorder` and `duplicate` may provoke one.',
  },
  {
    name: 'state mismatch',
    area: 'stream processing',
    classes: 'operational, business logic, internal, persistent, software, human-made, accidental',
    sources: ['system state'],
    injectedBy: ['duplicate', 'loseAck', 'loseConfirm', 'loseReply'],
    shownBy: [
      'doubled effects',
      'different outputs',
      'duplicates',
      'invalid results',
      'closed by the broker',
      'dual write',
    ],
  },
  {
    name: 'bad query substitution',
    area: 'stream processing',
    classes: 'operational, platform, internal, persistent, software, human-made, incompetence',
    sources: ['software assets'],
    injectedBy: [],
    shownBy: [],
    whyNot: 'It concerns the query plan inside a stream engine, of which AMQP shows nothing.',
  },
  {
    name: 'cyclic processing logic',
    area: 'stream processing',
    classes: 'development, business logic, internal, persistent, software, human-made, incompetence',
    sources: ['code functions', 'concepts'],
    injectedBy: [],
    shownBy: ['cycle'],
    whyNot: 'A fault hits a key once, so it cannot keep an event going round.',
  },
  {
    name: 'pattern recognition fault',
    area: 'complex events',
    classes: 'development, business logic, internal, persistent, software, human-made, incompetence',
    sources: ['code functions'],
    injectedBy: [],
    shownBy: [],
    whyNot: 'A missed match looks the same as a filter.',
  },
  {
    name: 'faulty aggregation',
    area: 'complex events',
    classes: 'development, business logic, internal, persistent, software, human-made, accidental',
    sources: ['code functions'],
    injectedBy: [],
    shownBy: ['invalid results', 'different outputs'],
    whyNot: "It is a mistake in the application's own code.",
  },
  {
    name: 'unsynchronized clocks',
    area: 'complex events',
    classes: 'operational, platform, external, persistent, hardware, natural, accidental',
    sources: ['environment', 'concepts'],
    injectedBy: ['skewClock'],
    shownBy: ['clock skew'],
  },
  {
    name: 'improper stratification',
    area: 'complex events',
    classes: 'development, platform, internal, persistent, software, human-made, incompetence',
    sources: ['concepts', 'software assets'],
    injectedBy: [],
    shownBy: ['swallowed events', 'held events', 'slow channel'],
    whyNot: 'It is a choice of where work is done, made before the system runs.',
  },
  {
    name: 'unsatisfiable dependency',
    area: 'complex events',
    classes: 'development, business logic, internal, persistent, software, human-made, accidental',
    sources: ['concepts'],
    injectedBy: ['drop'],
    shownBy: ['stuck join'],
  },
  {
    name: 'unreachability',
    area: 'sensor networks',
    classes: 'operational, platform, external, transient, hardware, natural, accidental',
    sources: ['environment'],
    injectedBy: ['disconnect', 'closeChannel', 'refuse', 'blackhole'],
    shownBy: [
      'broken connection',
      'broker away',
      'node failure',
      'not consuming',
      'closed by the broker',
      'failed connection',
    ],
  },
  {
    name: 'migration failure',
    area: 'sensor networks',
    classes: 'operational, platform, internal, transient, software, human-made, accidental',
    sources: ['software assets', 'system state'],
    injectedBy: ['stop'],
    shownBy: ['early ack', 'node failure'],
  },
  {
    name: 'transmission bit flip',
    area: 'sensor networks',
    classes: 'operational, platform, external, transient, hardware, natural, accidental',
    sources: ['environment'],
    injectedBy: ['corrupt'],
    shownBy: ['altered messages'],
  },
  {
    name: 'link congestion',
    area: 'sensor networks',
    classes: 'operational, platform, external, transient, hardware, natural, accidental',
    sources: ['environment', 'external input'],
    injectedBy: ['throttle', 'latency', 'delay', 'block'],
    shownBy: ['slow channel'],
  },
  {
    name: 'process mining fault',
    area: 'business processes',
    classes: 'development, business logic, internal, persistent, software, human-made, accidental',
    sources: ['code functions', 'concepts'],
    injectedBy: [],
    shownBy: [],
    whyNot: 'It is made in the analysis of logs, away from the running system.',
  },
  {
    name: 'transformation fault',
    area: 'business processes',
    classes: 'development, business logic, internal, persistent, software, human-made, accidental',
    sources: ['code functions'],
    injectedBy: ['corrupt'],
    shownBy: ['invalid results', 'different outputs', 'rejected events'],
  },
  {
    name: 'uncorrelatable event',
    area: 'business processes',
    classes: 'operational, business logic, external, transient, software, human-made, accidental',
    sources: ['external input'],
    injectedBy: ['traffic'],
    shownBy: ['foreign messages'],
  },
  {
    name: 'faulty process isolation',
    area: 'business processes',
    classes: 'development, business logic, internal, persistent, software, human-made, incompetence',
    sources: ['system state', 'code functions'],
    injectedBy: [],
    shownBy: [],
    whyNot: 'No adapter sees the state that lifecycles share inside the application.',
  },
  {
    name: 'process deadlock',
    area: 'business processes',
    classes: 'development, business logic, internal, persistent, software, human-made, incompetence',
    sources: ['concepts'],
    injectedBy: [],
    shownBy: ['not consuming', 'stuck join'],
    whyNot: 'Only the application can deadlock, but `pause` has the same effect.',
  },
  {
    name: 'starvation',
    area: 'business processes',
    classes: 'operational, platform, internal, transient, software, human-made, accidental',
    sources: ['concepts', 'system state'],
    injectedBy: [],
    shownBy: ['starved consumer'],
    whyNot: 'The broker decides which consumer gets each message.',
  },
];
