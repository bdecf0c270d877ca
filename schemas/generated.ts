// Generated from schemas/avro/ by `npm run generate`. Edit the schemas, not this file.
/* oxlint-disable max-lines */

/**
 * The Tool's answer to a mutation or a subscription that was sent with the AMQP property `reply_to`. The
 * answer has the request's `correlation_id`.
 */
export interface Answer {
  /** Why the Tool refused the request, or null if it accepted it. */
  refusal: null | string;
  /** How many elements changed. A repeated mutation changes none. */
  changed: number;
}

/**
 * Makes the adapters of a system that is already running use a run's rules for a limited time, called the
 * lease. Sending it again renews the lease, and a HealCommand with the same id ends it.
 */
export interface AttachCommand {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  id: string;
  /**
   * When the command was sent, by the sender's clock. The lease counts from this time, so a late copy of the
   * command can't extend it.
   */
  issuedAtMs: number;
  /** The adapter goes back to its own rules this long after `issuedAtMs`, unless the lease is renewed. */
  leaseMs: number;
  /** The run's rules, encoded in the Avro schema `Rules`. */
  rules: Buffer;
}

export type Operation = 'add' | 'update' | 'remove';

export type ChangeCause = 'mutation' | 'heartbeat' | 'observation' | 'expiry';

/**
 * Announces that the Tool has added, updated or removed one element of its snapshot, which is its current
 * model of a system.
 */
export interface Change {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  op: Operation;
  /** The element's class, under the name that it has in `metamodel`. */
  class: string;
  /** The metamodel of the element, as `name@version`. */
  metamodel: string;
  id: string;
  /**
   * The version that the mutation gave. An element that was removed along with its container keeps its last
   * version.
   */
  version: number;
  /** The element, encoded in the Avro schema of its class. For `remove`, it is the element as it last was. */
  payload: Buffer;
  cause: ChangeCause;
  timeMs: number;
  /** The number of this change among the system's changes since the Tool started. */
  sequence: number;
}

export type CallStep = 'request' | 'commit';

/**
 * Tells a run's proxy to start a fault between components and their dependencies. It is renewed and healed
 * as a FaultCommand is.
 */
export interface DependencyFaultCommand {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. */
  run: string;
  /** The names of the dependencies on which the fault acts. */
  dependencies: string[];
  /** The step of a call at which the fault acts, or null for a fault on whole connections. */
  step: null | CallStep;
  /** If set, the fault hits only statements that write to this table. */
  table: null | string;
  /** An encoded FaultCommand with no step of its own. It has the fault, its lease, and the events to hit. */
  command: Buffer;
}

export type Ending = 'clean' | 'crashed' | 'killed' | 'stopped';

/**
 * Tells the proxy that a process which connects through it has exited, since the proxy can't see that
 * itself. The proxy refuses the command while that process is still connected.
 */
export interface EndCommand {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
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

/** The options of every kind of fault. Each kind reads its own, and ignores the rest. */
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
  /** The value that a `corrupt` fault writes into `field`, as JSON. */
  value: string;
  exchange: null | string;
  routingKey: null | string;
  offsetMs: number;
}

/**
 * Tells adapters to start a fault for a limited time, called the lease. Sending it again with the same id
 * renews the lease.
 */
export interface FaultCommand {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  /** The fault's kind, then `#`, then text that makes the id unique, as in `drop#1`. */
  id: string;
  kind: string;
  /** The components in which the fault acts, or null for all of them. */
  components: null | string[];
  /** The step of a message at which the fault acts, or null for a fault on whole connections. */
  step: null | Step;
  /** If set, the fault hits only messages that one of these components sent. */
  from: null | string[];
  instance: null | string;
  queue: null | string;
  /** If set, the fault hits only messages whose routing key matches this topic pattern. */
  routingKey: null | string;
  /** If set, the fault hits only messages for which this CEL expression is true. */
  where: null | string;
  /**
   * It is hashed together with a lifecycle key to give that key's draw, a number from 0 to 1. Every adapter
   * thus picks the same keys.
   */
  salt: string;
  /** The fault hits only keys whose draw is at most this. */
  threshold: number;
  /** The greatest number of hits, summed over all instances. Null means no limit. */
  limit: null | number;
  /**
   * Each incarnation's part of `limit`. It is set for adapters that share no folder, and so can't count their
   * hits together.
   */
  shares: null | Share[];
  /** If set, the fault hits only every nth of the keys that it would otherwise hit. */
  everyNth: null | number;
  /**
   * When the command was sent, by the sender's clock. The lease counts from this time, so a late copy of the
   * command can't extend it.
   */
  issuedAtMs: number;
  /** The fault ends by itself this long after the last renewal. */
  leaseMs: number;
  /** If set, the fault hits only the nth step that matches, counted from 1. */
  nth: null | number;
  options: FaultOptions;
}

/** Asks adapters to send at once all the observations that they still hold, and then to reply. */
export interface FlushCommand {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  id: string;
  /**
   * True if the run is about to be judged. The probe then also reports the end of handlers that have gone
   * idle.
   */
  closing: boolean;
}

/** Ends the fault or the attachment with this id. Later renewals of that id are ignored. */
export interface HealCommand {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  id: string;
}

/** A component's message counts since its process started. */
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
  /** The queues that the component consumes. */
  consumes: string[];
  /** The state that the application reports for the component, as a JSON object. */
  state: string;
  counts: Counts;
  constraints: DeclaredConstraint[];
  buffers: BufferStatus[];
}

/**
 * Says that a process is alive, and gives its running totals. The first one makes the Tool add the
 * process's instances to its snapshot.
 */
export interface Heartbeat {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  /** The name of the process, which stays the same when it is restarted. */
  instance: string;
  /** A random id for this start of the process. A restart gets a new one. */
  incarnation: string;
  adapter: string;
  host: string;
  pid: number;
  intervalMs: number;
  /** The number of observations that this incarnation has sent so far. */
  observed: number;
  /** The number of observations that were dropped, as when the adapter's buffer was full. */
  shed: number;
  /** When this was sent, by the clock that also times the process's observations. That clock never jumps. */
  sentAtMs: number;
  /** The time of day as the application sees it, which a `skewClock` fault changes. */
  clockMs: number;
  components: ComponentStatus[];
}

export interface LifecycleUpdate {
  key: string;
  /** The lifecycle with its steps, as JSON. Null if it is no longer an element. */
  traced: null | string;
  startMs: number;
}

/** What the Tool of another partition tells the first, which keeps the elements, of its lifecycles. */
export interface LifecycleNews {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  partition: number;
  partitions: number;
  lifecycles: LifecycleUpdate[];
  /** Its losses that stand, by hop and cause, as JSON. */
  losses: string;
}

/** Asks the Tool to add, update or remove one element of a system's model. */
export interface Mutation {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  /** The metamodel with which to decode the payload, as `name@version`. */
  metamodel: string;
  /**
   * The fingerprint of the sender's copy of the metamodel. The Tool refuses the mutation if its own copy
   * differs. If this is empty, it is not checked.
   */
  fingerprint: string;
  op: Operation;
  /** The element's class, under the name that it has in the metamodel. It is ignored for `remove`. */
  class: string;
  id: string;
  /**
   * It must be higher than the element's last version, or the mutation is ignored. That makes a repeat
   * harmless.
   */
  version: number;
  /** The whole element, encoded in the Avro schema of its class. It is empty for `remove`. */
  payload: Buffer;
}

export interface Edit {
  op: Operation;
  /** The element's class, under the name that it has in the metamodel. It is ignored for `remove`. */
  class: string;
  id: string;
  /**
   * It must be higher than the element's last version, or the mutation is ignored. That makes a repeat
   * harmless.
   */
  version: number;
  /** The whole element, encoded in the Avro schema of its class. It is empty for `remove`. */
  payload: Buffer;
}

/** Several mutations, of which the Tool applies either all or none. */
export interface MutationBatch {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  /** The metamodel with which to decode the payload, as `name@version`. */
  metamodel: string;
  /**
   * The fingerprint of the sender's copy of the metamodel. The Tool refuses the mutation if its own copy
   * differs. If this is empty, it is not checked.
   */
  fingerprint: string;
  mutations: Edit[];
}

export interface ElementChange {
  op: Operation;
  /** The element's class, under the name that it has in `metamodel`. */
  class: string;
  /** The metamodel of the element, as `name@version`. */
  metamodel: string;
  id: string;
  /**
   * The version that the mutation gave. An element that was removed along with its container keeps its last
   * version.
   */
  version: number;
  /** The element, encoded in the Avro schema of its class. For `remove`, it is the element as it last was. */
  payload: Buffer;
  cause: ChangeCause;
  timeMs: number;
  /** The number of this change among the system's changes since the Tool started. */
  sequence: number;
}

export type Part = 'snapshot' | 'synced' | 'changes' | 'end';

/**
 * One message of a subscription. The Tool first sends the elements that exist already, and then each
 * change.
 */
export interface Notification {
  subscription: string;
  /** An id that is new each time the subscription starts again with a fresh snapshot. */
  stream: string;
  /** Counts the notifications of the stream from 0, so that a subscriber can detect repeats and gaps. */
  number: number;
  /** The JSON descriptor of each metamodel that this notification is the first in the stream to use. */
  metamodels: string[];
  changes: ElementChange[];
  /** Which stage of the subscription this is. `synced` says that the whole snapshot has been sent. */
  part: Part;
  /** If `part` is `end`, this says why the subscription ended. */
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

/**
 * Consecutive observations from one incarnation, which is one start of one process. Each field of an
 * observation has a column, which is an array with an entry for each observation. A column of text holds
 * indexes into `strings`.
 */
export interface ObservationBatch {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  /** The name of the process, which stays the same when it is restarted. */
  instance: string;
  /** A random id for this start of the process. A restart gets a new one. */
  incarnation: string;
  /** Every component that the process hosts. */
  components: string[];
  /**
   * The number of the first observation. Each incarnation numbers its observations from 0, so that a reader
   * can detect repeats and gaps.
   */
  first: number;
  /** How the process ended. It is set only if the process is gone, so that no observation follows this batch. */
  ending: null | Ending;
  /**
   * When this was sent, by the sender's clock. The reader uses it to estimate how far that clock is off. It
   * is null if the batch was recovered from a dead process's journal.
   */
  sentAtMs: null | number;
  baseMs: number;
  strings: string[];
  kind: ObservationKind[];
  /** The time of each observation, in microseconds after `baseMs`. */
  offsetUs: number[];
  /**
   * For a follow-up such as an ack, how many observations earlier the `sent` or `received` of the same
   * message stands.
   */
  distance: number[];
  /** For a follow-up, the microseconds since that `sent` or `received`. */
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
  /**
   * For a `sent`, the numbers of the deliveries that caused it. For a `received`, one entry with the size of
   * its body in bytes, or none.
   */
  parents: number[];
}

/**
 * The observations of an ObservationBatch that one partition of the Tool needs. Each partition gets a part
 * of every batch, even an empty one, so that it can detect a missing batch.
 */
export interface ObservationPart {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  /** The number of the partition, counted from 1. */
  partition: number;
  partitions: number;
  /** The number of observations in the whole batch. */
  length: number;
  /** The position in the whole batch of each observation in this part, counted from 0. */
  places: number[];
  /** This part's observations, encoded in the Avro schema `ObservationBatch`. */
  batch: Buffer;
}

/** Asks the Tools of other partitions about their lifecycles. Each answers to the reply queue, in JSON. */
export interface PartitionQuestion {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  /** The partitions that are to answer. */
  partitions: number[];
  /** A key to look up, or the filter of a list, as JSON. */
  question: string;
}

/** The totals that the Tool of one partition sends to the other partitions each second. */
export interface PartitionSummary {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  /** The number of the partition, counted from 1. */
  partition: number;
  partitions: number;
  /**
   * Counts of lifecycles, in this order: emitted, succeeded, failed, neverEntered, unknown, lost, duplicated,
   * recovered, late, filtered, refused, and those unknown ones that got to a guessed end.
   */
  counted: number[];
  /** The number of lifecycles that are still open. */
  open: number;
  /** The number of observations that were made but have not arrived. */
  missing: number;
  /**
   * What this Tool has learnt about the flow between components. Each entry is the name of a relation,
   * followed by the one or two names that it is about.
   */
  flow: string[][];
}

export interface QueueDepth {
  name: string;
  exists: boolean;
  depth: number;
  consumers: number;
}

/**
 * What the broker said of some queues. A Tool sends this to its own queue, so that it comes after the
 * observations that were sent before it.
 */
export interface QueueReading {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  askedAtMs: number;
  queues: QueueDepth[];
}

/**
 * Asks an adapter to report again the queues, exchanges and bindings that its program has declared. A Tool
 * sends it when it has missed some of that program's observations.
 */
export interface RepeatCommand {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  incarnation: string;
}

/**
 * An adapter's answer to a command. It is sent behind the batches of everything that was observed before
 * it.
 */
export interface Reply {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  /** The name of the process, which stays the same when it is restarted. */
  instance: string;
  /** A random id for this start of the process. A restart gets a new one. */
  incarnation: string;
  /** The id of the command that this answers. */
  command: string;
  /** Why the adapter refused the command, or null if it obeyed. */
  refusal: null | string;
  /** The number of observations that this incarnation has sent so far. */
  observed: number;
}

/** A component at which a lifecycle can end, with an optional condition on the delivery. */
export interface Place {
  component: string;
  /** If set, only deliveries for which this CEL expression is true count. */
  where: null | string;
  /**
   * The bit that reports the result of `where`, in the `matches` and `undecided` columns of an
   * ObservationBatch.
   */
  bit: number;
}

export interface NamedKey {
  name: string;
  key: string;
}

export type Encoding = 'avro' | 'protobuf';

/** How the message bodies of one queue are encoded, if they are not JSON. */
export interface BodyFormat {
  queue: string;
  format: Encoding;
  /** An Avro schema or a protobuf.js descriptor, as JSON. */
  schema: string;
  /** For Protobuf, the name of the message type. */
  message: string;
}

/**
 * Tells the Tool and the adapters how to find the lifecycle that a message belongs to, and when a lifecycle
 * has succeeded.
 */
export interface Rules {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  /** A CEL expression that reads the lifecycle key from a message. */
  key: null | string;
  /**
   * Where a lifecycle must arrive in order to succeed. Every entry must be reached, and any one of an entry's
   * places is enough for that.
   */
  endsAt: Place[][];
  mayEndAt: Place[];
  /**
   * Patterns for the names of error queues, in which failed messages are parked. Null stands for the usual
   * names of such queues.
   */
  parked: null | string[];
  /** A CEL expression that must be true of the message that reaches an end. */
  valid: null | string;
  withinMs: number;
  /**
   * The components that ack before they do their work, so that their ack proves only that the message
   * arrived.
   */
  earlyAckers: string[];
  /** The components whose publishes start lifecycles, or null if any component's may. */
  sources: null | string[];
  /** Key expressions for the messages that a particular component gets and sends. They are tried before `key`. */
  componentKeys: NamedKey[];
  /**
   * Key expressions for the messages in a particular queue, or on their way to it. They are tried before all
   * others.
   */
  queueKeys: NamedKey[];
  bodies: BodyFormat[];
  /** A CEL expression that reads a group from a message. The order of messages is checked within each group. */
  group: null | string;
}

/** It can explain the loss of messages that were sent between its times. A null queue or time means any. */
export interface Disruption {
  cause: string;
  queue: null | string;
  fromMs: null | number;
  toMs: null | number;
}

export interface FinalDepth {
  name: string;
  exists: boolean;
  depth: number;
  consumers: number;
}

export interface FinalReading {
  /** The incarnations that were alive, and had reported everything. */
  answered: string[];
  queues: FinalDepth[];
}

/** Tells a Tool what only a run knows, so that it finds the same causes. */
export interface RunState {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. */
  run: string;
  /** All that the run's faults have done at the broker so far, such as a purge. */
  disruptions: Disruption[];
  /** How things stood when the run was judged. Null until then. */
  final: null | FinalReading;
}

/**
 * An ObservationPart from an adapter that samples. It has the rows of other keys that a sampling Tool
 * needs, so the two can't stand in for each other.
 */
export interface SampledPart {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  partition: number;
  partitions: number;
  /** How many of the partitions have a Tool. The others get no part. */
  followed: number;
  length: number;
  places: number[];
  batch: Buffer;
}

/**
 * Starts a subscription to changes of a system's model, or renews the one with this id. The Tool sends its
 * notifications to the `reply_to` queue.
 */
export interface Subscribe {
  system: string;
  systemVersion: string;
  /** The id of the run that this belongs to. It is empty outside a run. */
  run: string;
  id: string;
  /** Only elements of this class and its subclasses are reported. Null stands for all classes. */
  class: null | string;
  /** Only these operations are reported. An empty list stands for all of them. */
  operations: Operation[];
  /** If set, only elements for which this CEL expression over `element` is true are reported. */
  filter: null | string;
  /** The subscription ends after this time unless it is renewed. 0 ends it at once. */
  expiresInMs: number;
}

export interface Records {
  Answer: Answer;
  AttachCommand: AttachCommand;
  Change: Change;
  DependencyFaultCommand: DependencyFaultCommand;
  EndCommand: EndCommand;
  FaultCommand: FaultCommand;
  FlushCommand: FlushCommand;
  HealCommand: HealCommand;
  Heartbeat: Heartbeat;
  LifecycleNews: LifecycleNews;
  Mutation: Mutation;
  MutationBatch: MutationBatch;
  Notification: Notification;
  ObservationBatch: ObservationBatch;
  ObservationPart: ObservationPart;
  PartitionQuestion: PartitionQuestion;
  PartitionSummary: PartitionSummary;
  QueueReading: QueueReading;
  RepeatCommand: RepeatCommand;
  Reply: Reply;
  Rules: Rules;
  RunState: RunState;
  SampledPart: SampledPart;
  Subscribe: Subscribe;
}

export const schemaTexts: Record<keyof Records, string> = {
  Answer:
    '{"type":"record","name":"Answer","namespace":"eventsim","fields":[{"name":"refusal","type":["null","string"]},{"name":"changed","type":"int"}]}',
  AttachCommand:
    '{"type":"record","name":"AttachCommand","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"id","type":"string"},{"name":"issuedAtMs","type":"double"},{"name":"leaseMs","type":"int"},{"name":"rules","type":"bytes"}]}',
  Change:
    '{"type":"record","name":"Change","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"op","type":{"type":"enum","name":"Operation","symbols":["add","update","remove"]}},{"name":"class","type":"string"},{"name":"metamodel","type":"string"},{"name":"id","type":"string"},{"name":"version","type":"long"},{"name":"payload","type":"bytes"},{"name":"cause","type":{"type":"enum","name":"ChangeCause","symbols":["mutation","heartbeat","observation","expiry"]}},{"name":"timeMs","type":"double"},{"name":"sequence","type":"long"}]}',
  DependencyFaultCommand:
    '{"type":"record","name":"DependencyFaultCommand","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"dependencies","type":{"type":"array","items":"string"}},{"name":"step","type":["null",{"type":"enum","name":"CallStep","symbols":["request","commit"]}]},{"name":"table","type":["null","string"]},{"name":"command","type":"bytes"}]}',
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
  LifecycleNews:
    '{"type":"record","name":"LifecycleNews","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"partition","type":"int"},{"name":"partitions","type":"int"},{"name":"lifecycles","type":{"type":"array","items":{"type":"record","name":"LifecycleUpdate","fields":[{"name":"key","type":"string"},{"name":"traced","type":["null","string"]},{"name":"startMs","type":"double"}]}}},{"name":"losses","type":"string"}]}',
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
  PartitionQuestion:
    '{"type":"record","name":"PartitionQuestion","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"partitions","type":{"type":"array","items":"int"}},{"name":"question","type":"string"}]}',
  PartitionSummary:
    '{"type":"record","name":"PartitionSummary","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"partition","type":"int"},{"name":"partitions","type":"int"},{"name":"counted","type":{"type":"array","items":"long"}},{"name":"open","type":"long"},{"name":"missing","type":"long"},{"name":"flow","type":{"type":"array","items":{"type":"array","items":"string"}}}]}',
  QueueReading:
    '{"type":"record","name":"QueueReading","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"askedAtMs","type":"double"},{"name":"queues","type":{"type":"array","items":{"type":"record","name":"QueueDepth","fields":[{"name":"name","type":"string"},{"name":"exists","type":"boolean"},{"name":"depth","type":"long"},{"name":"consumers","type":"long"}]}}}]}',
  RepeatCommand:
    '{"type":"record","name":"RepeatCommand","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"incarnation","type":"string"}]}',
  Reply:
    '{"type":"record","name":"Reply","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"instance","type":"string"},{"name":"incarnation","type":"string"},{"name":"command","type":"string"},{"name":"refusal","type":["null","string"]},{"name":"observed","type":"long"}]}',
  Rules:
    '{"type":"record","name":"Rules","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"key","type":["null","string"]},{"name":"endsAt","type":{"type":"array","items":{"type":"array","items":{"type":"record","name":"Place","fields":[{"name":"component","type":"string"},{"name":"where","type":["null","string"]},{"name":"bit","type":"int"}]}}}},{"name":"mayEndAt","type":{"type":"array","items":"Place"}},{"name":"parked","type":["null",{"type":"array","items":"string"}]},{"name":"valid","type":["null","string"]},{"name":"withinMs","type":"double"},{"name":"earlyAckers","type":{"type":"array","items":"string"}},{"name":"sources","type":["null",{"type":"array","items":"string"}]},{"name":"componentKeys","type":{"type":"array","items":{"type":"record","name":"NamedKey","fields":[{"name":"name","type":"string"},{"name":"key","type":"string"}]}}},{"name":"queueKeys","type":{"type":"array","items":"NamedKey"}},{"name":"bodies","type":{"type":"array","items":{"type":"record","name":"BodyFormat","fields":[{"name":"queue","type":"string"},{"name":"format","type":{"type":"enum","name":"Encoding","symbols":["avro","protobuf"]}},{"name":"schema","type":"string"},{"name":"message","type":"string"}]}}},{"name":"group","type":["null","string"]}]}',
  RunState:
    '{"type":"record","name":"RunState","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"disruptions","type":{"type":"array","items":{"type":"record","name":"Disruption","fields":[{"name":"cause","type":"string"},{"name":"queue","type":["null","string"]},{"name":"fromMs","type":["null","double"]},{"name":"toMs","type":["null","double"]}]}}},{"name":"final","type":["null",{"type":"record","name":"FinalReading","fields":[{"name":"answered","type":{"type":"array","items":"string"}},{"name":"queues","type":{"type":"array","items":{"type":"record","name":"FinalDepth","fields":[{"name":"name","type":"string"},{"name":"exists","type":"boolean"},{"name":"depth","type":"long"},{"name":"consumers","type":"long"}]}}}]}]}]}',
  SampledPart:
    '{"type":"record","name":"SampledPart","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"partition","type":"int"},{"name":"partitions","type":"int"},{"name":"followed","type":"int"},{"name":"length","type":"int"},{"name":"places","type":{"type":"array","items":"int"}},{"name":"batch","type":"bytes"}]}',
  Subscribe:
    '{"type":"record","name":"Subscribe","namespace":"eventsim","fields":[{"name":"system","type":"string"},{"name":"systemVersion","type":"string"},{"name":"run","type":"string"},{"name":"id","type":"string"},{"name":"class","type":["null","string"]},{"name":"operations","type":{"type":"array","items":{"type":"enum","name":"Operation","symbols":["add","update","remove"]}}},{"name":"filter","type":["null","string"]},{"name":"expiresInMs","type":"long"}]}',
};
