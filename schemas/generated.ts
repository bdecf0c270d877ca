// Generated from schemas/avro/ by `npm run generate`. Edit the schemas, not this file.
/* oxlint-disable max-lines */

/** The Tool's answer to a mutation or a subscription that has a `reply_to`. It has the same `correlation_id`. */
export interface Answer {
  refusal: null | string;
  /** How many elements changed. A repeat changes none. */
  changed: number;
}

/** Lends the rules of a run to adapters that it did not start, or renews their lease. A HealCommand ends it. */
export interface AttachCommand {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  id: string;
  /** By the sender's clock. The lease counts from here, so a replay has no effect. */
  issuedAtMs: number;
  leaseMs: number;
  /** Avro, in the schema `Rules`. */
  rules: Buffer;
}

export type Operation = 'add' | 'update' | 'remove';

export type ChangeCause = 'mutation' | 'heartbeat' | 'observation' | 'expiry';

/** What the Tool did to its snapshot. */
export interface Change {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  op: Operation;
  /** As `metamodel` names it. */
  class: string;
  /** `name@version` */
  metamodel: string;
  id: string;
  /** That of the mutation. An element removed with its container keeps its last. */
  version: number;
  /** Avro, in the schema of the class. For `remove`, the element as it last was. */
  payload: Buffer;
  cause: ChangeCause;
  timeMs: number;
  /** Counts the system's changes, since the Tool started. */
  sequence: number;
}

export type Ending = 'clean' | 'crashed' | 'killed' | 'stopped';

/** Tells a proxy that a process behind it has exited. It refuses if that process is still connected. */
export interface EndCommand {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  id: string;
  incarnation: string;
  ending: Ending;
}

export type Step = 'deliver' | 'publish' | 'ack' | 'confirm';

export interface Share {
  incarnation: string;
  limit: number;
}

export type Damage = 'bitFlip' | 'truncate' | 'unparseable' | 'field';

/** Each kind reads those that it has. */
export interface FaultOptions {
  delayMs: number;
  jitterMs: number;
  clean: boolean;
  toBroker: boolean;
  fromBroker: boolean;
  bytesPerSecond: number;
  queue: null | string;
  behind: number;
  damage: Damage;
  field: string;
  /** JSON. */
  value: string;
  exchange: null | string;
  routingKey: null | string;
  offsetMs: number;
}

/** Starts a fault, or renews its lease. */
export interface FaultCommand {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  /** The kind, `#`, and what tells it from all others. */
  id: string;
  kind: string;
  /** Where it acts. Null for any component. */
  components: null | string[];
  /** Null for a fault on whole connections. */
  step: null | Step;
  /** Only messages that one of these components sent. */
  from: null | string[];
  instance: null | string;
  queue: null | string;
  /** A topic pattern. */
  routingKey: null | string;
  /** CEL over the message. */
  where: null | string;
  /** Hashed with a key to give its draw, from 0 to 1. */
  salt: string;
  /** Keys whose draw is at most this are hit. */
  threshold: number;
  /** The most hits over all instances. */
  limit: null | number;
  /** How `limit` is split among adapters that have no folder in common. */
  shares: null | Share[];
  everyNth: null | number;
  /** By the sender's clock. The lease counts from here, so a replay has no effect. */
  issuedAtMs: number;
  /** The fault ends by itself this long after the last renewal. */
  leaseMs: number;
  /** Hit only this one of the steps that match, counted from 1. */
  nth: null | number;
  options: FaultOptions;
}

/** Asks adapters to send all that they have observed. */
export interface FlushCommand {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  id: string;
  /** The run is about to be judged. */
  closing: boolean;
}

/** Ends a fault for good. */
export interface HealCommand {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  id: string;
}

/** Since the process started. */
export interface Counts {
  received: number;
  sent: number;
  acked: number;
  rejected: number;
  requeued: number;
  inFlight: number;
}

export interface DeclaredConstraint {
  expression: string;
  graceMs: number;
}

export interface BufferStatus {
  name: string;
  isOutput: boolean;
  size: number;
  capacity: null | number;
}

export interface ComponentStatus {
  name: string;
  /** Queues. */
  consumes: string[];
  /** A JSON object. */
  state: string;
  counts: Counts;
  constraints: DeclaredConstraint[];
  buffers: BufferStatus[];
}

/** A process is alive. The first one adds its instances to the snapshot. */
export interface Heartbeat {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  /** Stays the same across restarts. */
  instance: string;
  /** Random, and new for every start of a process. */
  incarnation: string;
  adapter: string;
  host: string;
  pid: number;
  intervalMs: number;
  /** Observations sent so far. */
  observed: number;
  /** Observations given up because the buffer was full. */
  shed: number;
  /** By the clock of its observations, which never steps. */
  sentAtMs: number;
  /** The time of day as the program sees it. */
  clockMs: number;
  components: ComponentStatus[];
}

/** Adds, updates or removes one element of a system's model. One that is not newer than the element is ignored. */
export interface Mutation {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  /** `name@version`, by which the payload is read. */
  metamodel: string;
  /** That of the sender's copy of the metamodel. Empty, it is not checked. */
  fingerprint: string;
  op: Operation;
  /** As its metamodel names it. `remove` ignores it. */
  class: string;
  id: string;
  /** Rises with each change of the element. */
  version: number;
  /** Avro, in the schema that `class` names. Empty for `remove`. */
  payload: Buffer;
}

export interface Edit {
  op: Operation;
  /** As its metamodel names it. `remove` ignores it. */
  class: string;
  id: string;
  /** Rises with each change of the element. */
  version: number;
  /** Avro, in the schema that `class` names. Empty for `remove`. */
  payload: Buffer;
}

/** Mutations that are applied together or not at all. */
export interface MutationBatch {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  /** `name@version`, by which the payload is read. */
  metamodel: string;
  /** That of the sender's copy of the metamodel. Empty, it is not checked. */
  fingerprint: string;
  mutations: Edit[];
}

export interface ElementChange {
  op: Operation;
  /** As `metamodel` names it. */
  class: string;
  /** `name@version` */
  metamodel: string;
  id: string;
  /** That of the mutation. An element removed with its container keeps its last. */
  version: number;
  /** Avro, in the schema of the class. For `remove`, the element as it last was. */
  payload: Buffer;
  cause: ChangeCause;
  timeMs: number;
  /** Counts the system's changes, since the Tool started. */
  sequence: number;
}

export type Part = 'snapshot' | 'synced' | 'changes' | 'end';

/** A part of a subscription: first its snapshot, and then each change. */
export interface Notification {
  subscription: string;
  /** New whenever the subscription starts afresh. */
  stream: string;
  /** From 0 within the stream, so that repeats and gaps show. */
  number: number;
  /** The JSON descriptor of each that the stream uses here for the first time. */
  metamodels: string[];
  changes: ElementChange[];
  /** `synced` says that the snapshot is whole. */
  part: Part;
  /** Why it ended. */
  reason: string;
}

export type ObservationKind =
  | 'sent'
  | 'confirmed'
  | 'refused'
  | 'returned'
  | 'received'
  | 'acked'
  | 'requeued'
  | 'rejected'
  | 'abandoned'
  | 'finished'
  | 'threw'
  | 'queueDeclared'
  | 'exchangeDeclared'
  | 'queueBound'
  | 'exchangeBound'
  | 'consuming'
  | 'faulted'
  | 'severed';

/** Consecutive observations of one incarnation, a column per field. Text columns hold indexes into `strings`. */
export interface ObservationBatch {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  /** Stays the same across restarts. */
  instance: string;
  /** Random, and new for every start of a process. */
  incarnation: string;
  /** Every component that the process hosts. */
  components: string[];
  /** The number of the first observation. An incarnation counts from 0, so repeats and gaps show. */
  first: number;
  /** Set when the process is gone and no observation follows this batch. */
  ending: null | Ending;
  /** The sender's clock, from which its offset is estimated. Null when forwarded from a journal. */
  sentAtMs: null | number;
  baseMs: number;
  strings: string[];
  kind: ObservationKind[];
  /** Time since `baseMs`. */
  offsetUs: number[];
  /** How many observations back the `sent` or `received` that this one follows up stands. */
  distance: number[];
  /** Time since that `sent` or `received`. */
  ageUs: number[];
  component: number[];
  queue: number[];
  exchange: number[];
  routingKey: number[];
  peer: number[];
  originIncarnation: number[];
  originNumber: number[];
  flags: number[];
  matches: number[];
  undecided: number[];
  fault: number[];
  detail: number[];
  digest: number[];
  group: number[];
  /** How many entries of `keys` belong to each observation. */
  keyCount: number[];
  keys: number[];
  /** How many entries of `parents` belong to each observation. */
  parentCount: number[];
  parents: number[];
}

/** What one partition needs of an ObservationBatch. Each gets its part of every batch, even one with no rows. */
export interface ObservationPart {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  /** From 1. */
  partition: number;
  partitions: number;
  /** How many rows the whole batch has. */
  length: number;
  /** Where each of these rows stands in it, from 0. */
  places: number[];
  /** Avro, in the schema `ObservationBatch`, with only these rows. */
  batch: Buffer;
}

/** What the Tool of one partition tells the others each second. */
export interface PartitionSummary {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  /** From 1. */
  partition: number;
  partitions: number;
  /** Emitted, succeeded, failed, neverEntered, unknown, lost, duplicated, recovered, late, filtered, refused. */
  counted: number[];
  open: number;
  /** Observations. */
  missing: number;
  /** What it has learnt of components: a relation's name, and one or two names. */
  flow: string[][];
}

/** An adapter's answer to a command. It follows every batch observed before it. */
export interface Reply {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  /** Stays the same across restarts. */
  instance: string;
  /** Random, and new for every start of a process. */
  incarnation: string;
  /** The command's id. */
  command: string;
  refusal: null | string;
  /** Observations sent so far. */
  observed: number;
}

/** A component, and which of its deliveries are meant. */
export interface Place {
  component: string;
  /** CEL over the message. */
  where: null | string;
  /** Stands for `where` in the `matches` and `undecided` columns. */
  bit: number;
}

export interface NamedKey {
  name: string;
  key: string;
}

export type Encoding = 'avro' | 'protobuf';

/** How the messages of one queue are encoded, where it is not JSON. */
export interface BodyFormat {
  queue: string;
  format: Encoding;
  /** JSON: an Avro schema, or a protobuf.js descriptor. */
  schema: string;
  /** The Protobuf type. */
  message: string;
}

/** For the Tool and the adapters: what a lifecycle is, and when it has succeeded. */
export interface Rules {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  /** CEL over the message. */
  key: null | string;
  /** Each entry must be met, by any one of its places. */
  endsAt: Place[][];
  mayEndAt: Place[];
  /** Queue patterns. Null stands for the usual names of error queues. */
  parked: null | string[];
  /** CEL over the final message. */
  valid: null | string;
  withinMs: number;
  /** Components whose ack proves only receipt. */
  earlyAckers: string[];
  /** Components whose publishes start lifecycles. Null for any. */
  sources: null | string[];
  /** Tried before `key`, for what a component gets and sends. */
  componentKeys: NamedKey[];
  /** Tried first, for messages in a queue or on their way to it. */
  queueKeys: NamedKey[];
  bodies: BodyFormat[];
  /** CEL over the message: the group within which order matters. */
  group: null | string;
}

/** Starts a subscription, or renews the one with this id. Its notifications go to the `reply_to` queue. */
export interface Subscribe {
  system: string;
  systemVersion: string;
  /** Empty outside a run. */
  run: string;
  id: string;
  /** With its subclasses. Null for all. */
  class: null | string;
  /** Empty for all. */
  operations: Operation[];
  /** CEL over `element`. */
  filter: null | string;
  /** 0 ends it. */
  expiresInMs: number;
}

export interface Records {
  Answer: Answer;
  AttachCommand: AttachCommand;
  Change: Change;
  EndCommand: EndCommand;
  FaultCommand: FaultCommand;
  FlushCommand: FlushCommand;
  HealCommand: HealCommand;
  Heartbeat: Heartbeat;
  Mutation: Mutation;
  MutationBatch: MutationBatch;
  Notification: Notification;
  ObservationBatch: ObservationBatch;
  ObservationPart: ObservationPart;
  PartitionSummary: PartitionSummary;
  Reply: Reply;
  Rules: Rules;
  Subscribe: Subscribe;
}

export const schemaTexts: Record<keyof Records, string> = {
  Answer:
    '{"type":"record","name":"Answer","namespace":"eventsim","fields":[{"name":"refusal","type":["null","string"]},{"name":"changed","type":"int"}]}',
  AttachCommand:
    '{"type":"record","name":"AttachCommand","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"id","type":"string"},{"name":"issuedAtMs","type":"double"},{"name":"leaseMs","type":"int"},{"name":"rules","type":"bytes"}]}',
  Change:
    '{"type":"record","name":"Change","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"op","type":{"type":"enum","name":"Operation","symbols":["add","update","remove"]}},{"name":"class","type":"string"},{"name":"metamodel","type":"string"},{"name":"id","type":"string"},{"name":"version","type":"long"},{"name":"payload","type":"bytes"},{"name":"cause","type":{"type":"enum","name":"ChangeCause","symbols":["mutation","heartbeat","observation","expiry"]}},{"name":"timeMs","type":"double"},{"name":"sequence","type":"long"}]}',
  EndCommand:
    '{"type":"record","name":"EndCommand","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"id","type":"string"},{"name":"incarnation","type":"string"},{"name":"ending","type":{"type":"enum","name":"Ending","symbols":["clean","crashed","killed","stopped"]}}]}',
  FaultCommand:
    '{"type":"record","name":"FaultCommand","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"id","type":"string"},{"name":"kind","type":"string"},{"name":"components","type":["null",{"type":"array","items":"string"}]},{"name":"step","type":["null",{"type":"enum","name":"Step","symbols":["deliver","publish","ack","confirm"]}]},{"name":"from","type":["null",{"type":"array","items":"string"}]},{"name":"instance","type":["null","string"]},{"name":"queue","type":["null","string"]},{"name":"routingKey","type":["null","string"]},{"name":"where","type":["null","string"]},{"name":"salt","type":"string"},{"name":"threshold","type":"double"},{"name":"limit","type":["null","int"]},{"name":"shares","type":["null",{"type":"array","items":{"type":"record","name":"Share","fields":[{"name":"incarnation","type":"string"},{"name":"limit","type":"int"}]}}]},{"name":"everyNth","type":["null","int"]},{"name":"issuedAtMs","type":"double"},{"name":"leaseMs","type":"int"},{"name":"nth","type":["null","int"]},{"name":"options","type":{"type":"record","name":"FaultOptions","fields":[{"name":"delayMs","type":"double"},{"name":"jitterMs","type":"double"},{"name":"clean","type":"boolean"},{"name":"toBroker","type":"boolean"},{"name":"fromBroker","type":"boolean"},{"name":"bytesPerSecond","type":"double"},{"name":"queue","type":["null","string"]},{"name":"behind","type":"int"},{"name":"damage","type":{"type":"enum","name":"Damage","symbols":["bitFlip","truncate","unparseable","field"]}},{"name":"field","type":"string"},{"name":"value","type":"string"},{"name":"exchange","type":["null","string"]},{"name":"routingKey","type":["null","string"]},{"name":"offsetMs","type":"double"}]}}]}',
  FlushCommand:
    '{"type":"record","name":"FlushCommand","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"id","type":"string"},{"name":"closing","type":"boolean"}]}',
  HealCommand:
    '{"type":"record","name":"HealCommand","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"id","type":"string"}]}',
  Heartbeat:
    '{"type":"record","name":"Heartbeat","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"instance","type":"string"},{"name":"incarnation","type":"string"},{"name":"adapter","type":"string"},{"name":"host","type":"string"},{"name":"pid","type":"int"},{"name":"intervalMs","type":"int"},{"name":"observed","type":"long"},{"name":"shed","type":"long"},{"name":"sentAtMs","type":"double"},{"name":"clockMs","type":"double"},{"name":"components","type":{"type":"array","items":{"type":"record","name":"ComponentStatus","fields":[{"name":"name","type":"string"},{"name":"consumes","type":{"type":"array","items":"string"}},{"name":"state","type":"string"},{"name":"counts","type":{"type":"record","name":"Counts","fields":[{"name":"received","type":"long"},{"name":"sent","type":"long"},{"name":"acked","type":"long"},{"name":"rejected","type":"long"},{"name":"requeued","type":"long"},{"name":"inFlight","type":"long"}]}},{"name":"constraints","type":{"type":"array","items":{"type":"record","name":"DeclaredConstraint","fields":[{"name":"expression","type":"string"},{"name":"graceMs","type":"double"}]}}},{"name":"buffers","type":{"type":"array","items":{"type":"record","name":"BufferStatus","fields":[{"name":"name","type":"string"},{"name":"isOutput","type":"boolean"},{"name":"size","type":"int"},{"name":"capacity","type":["null","int"]}]}}}]}}}]}',
  Mutation:
    '{"type":"record","name":"Mutation","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"metamodel","type":"string"},{"name":"fingerprint","type":"string"},{"name":"op","type":{"type":"enum","name":"Operation","symbols":["add","update","remove"]}},{"name":"class","type":"string"},{"name":"id","type":"string"},{"name":"version","type":"long"},{"name":"payload","type":"bytes"}]}',
  MutationBatch:
    '{"type":"record","name":"MutationBatch","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"metamodel","type":"string"},{"name":"fingerprint","type":"string"},{"name":"mutations","type":{"type":"array","items":{"type":"record","name":"Edit","fields":[{"name":"op","type":{"type":"enum","name":"Operation","symbols":["add","update","remove"]}},{"name":"class","type":"string"},{"name":"id","type":"string"},{"name":"version","type":"long"},{"name":"payload","type":"bytes"}]}}}]}',
  Notification:
    '{"type":"record","name":"Notification","namespace":"eventsim","fields":[{"name":"subscription","type":"string"},{"name":"stream","type":"string"},{"name":"number","type":"long"},{"name":"metamodels","type":{"type":"array","items":"string"}},{"name":"changes","type":{"type":"array","items":{"type":"record","name":"ElementChange","fields":[{"name":"op","type":{"type":"enum","name":"Operation","symbols":["add","update","remove"]}},{"name":"class","type":"string"},{"name":"metamodel","type":"string"},{"name":"id","type":"string"},{"name":"version","type":"long"},{"name":"payload","type":"bytes"},{"name":"cause","type":{"type":"enum","name":"ChangeCause","symbols":["mutation","heartbeat","observation","expiry"]}},{"name":"timeMs","type":"double"},{"name":"sequence","type":"long"}]}}},{"name":"part","type":{"type":"enum","name":"Part","symbols":["snapshot","synced","changes","end"]}},{"name":"reason","type":"string"}]}',
  ObservationBatch:
    '{"type":"record","name":"ObservationBatch","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"instance","type":"string"},{"name":"incarnation","type":"string"},{"name":"components","type":{"type":"array","items":"string"}},{"name":"first","type":"long"},{"name":"ending","type":["null",{"type":"enum","name":"Ending","symbols":["clean","crashed","killed","stopped"]}]},{"name":"sentAtMs","type":["null","double"]},{"name":"baseMs","type":"double"},{"name":"strings","type":{"type":"array","items":"string"}},{"name":"kind","type":{"type":"array","items":{"type":"enum","name":"ObservationKind","symbols":["sent","confirmed","refused","returned","received","acked","requeued","rejected","abandoned","finished","threw","queueDeclared","exchangeDeclared","queueBound","exchangeBound","consuming","faulted","severed"]}}},{"name":"offsetUs","type":{"type":"array","items":"long"}},{"name":"distance","type":{"type":"array","items":"long"}},{"name":"ageUs","type":{"type":"array","items":"long"}},{"name":"component","type":{"type":"array","items":"int"}},{"name":"queue","type":{"type":"array","items":"int"}},{"name":"exchange","type":{"type":"array","items":"int"}},{"name":"routingKey","type":{"type":"array","items":"int"}},{"name":"peer","type":{"type":"array","items":"int"}},{"name":"originIncarnation","type":{"type":"array","items":"int"}},{"name":"originNumber","type":{"type":"array","items":"long"}},{"name":"flags","type":{"type":"array","items":"int"}},{"name":"matches","type":{"type":"array","items":"int"}},{"name":"undecided","type":{"type":"array","items":"int"}},{"name":"fault","type":{"type":"array","items":"int"}},{"name":"detail","type":{"type":"array","items":"int"}},{"name":"digest","type":{"type":"array","items":"int"}},{"name":"group","type":{"type":"array","items":"int"}},{"name":"keyCount","type":{"type":"array","items":"int"}},{"name":"keys","type":{"type":"array","items":"int"}},{"name":"parentCount","type":{"type":"array","items":"int"}},{"name":"parents","type":{"type":"array","items":"long"}}]}',
  ObservationPart:
    '{"type":"record","name":"ObservationPart","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"partition","type":"int"},{"name":"partitions","type":"int"},{"name":"length","type":"int"},{"name":"places","type":{"type":"array","items":"int"}},{"name":"batch","type":"bytes"}]}',
  PartitionSummary:
    '{"type":"record","name":"PartitionSummary","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"partition","type":"int"},{"name":"partitions","type":"int"},{"name":"counted","type":{"type":"array","items":"long"}},{"name":"open","type":"long"},{"name":"missing","type":"long"},{"name":"flow","type":{"type":"array","items":{"type":"array","items":"string"}}}]}',
  Reply:
    '{"type":"record","name":"Reply","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"instance","type":"string"},{"name":"incarnation","type":"string"},{"name":"command","type":"string"},{"name":"refusal","type":["null","string"]},{"name":"observed","type":"long"}]}',
  Rules:
    '{"type":"record","name":"Rules","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"key","type":["null","string"]},{"name":"endsAt","type":{"type":"array","items":{"type":"array","items":{"type":"record","name":"Place","fields":[{"name":"component","type":"string"},{"name":"where","type":["null","string"]},{"name":"bit","type":"int"}]}}}},{"name":"mayEndAt","type":{"type":"array","items":"Place"}},{"name":"parked","type":["null",{"type":"array","items":"string"}]},{"name":"valid","type":["null","string"]},{"name":"withinMs","type":"double"},{"name":"earlyAckers","type":{"type":"array","items":"string"}},{"name":"sources","type":["null",{"type":"array","items":"string"}]},{"name":"componentKeys","type":{"type":"array","items":{"type":"record","name":"NamedKey","fields":[{"name":"name","type":"string"},{"name":"key","type":"string"}]}}},{"name":"queueKeys","type":{"type":"array","items":"NamedKey"}},{"name":"bodies","type":{"type":"array","items":{"type":"record","name":"BodyFormat","fields":[{"name":"queue","type":"string"},{"name":"format","type":{"type":"enum","name":"Encoding","symbols":["avro","protobuf"]}},{"name":"schema","type":"string"},{"name":"message","type":"string"}]}}},{"name":"group","type":["null","string"]}]}',
  Subscribe:
    '{"type":"record","name":"Subscribe","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"id","type":"string"},{"name":"class","type":["null","string"]},{"name":"operations","type":{"type":"array","items":{"type":"enum","name":"Operation","symbols":["add","update","remove"]}}},{"name":"filter","type":["null","string"]},{"name":"expiresInMs","type":"long"}]}',
};
