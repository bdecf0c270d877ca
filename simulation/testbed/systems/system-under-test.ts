import type { LifecycleRules, SystemState } from '../../../ledger/context/judging-context.js';
import type { AnyFaultCommand } from '../../../schemas/fault-command.js';
import type { Heartbeat } from '../../../schemas/generated.js';
import type { Scenario } from '../../scenario/scenario.js';
import type { Fleet } from '../fleet/fleet.js';
import type { CommandSender } from '../monitor/command-sender.js';
import type { Monitor } from '../monitor/monitor.js';
import type { RunConnection } from '../monitor/run-connection.js';
import type { Cleanup } from '../processes/cleanup.js';
import type { Shell } from '../processes/shell.js';

/** The parts of a testbed that either kind of system is built on. */
export interface SystemParts {
  scenario: Scenario;
  rules: LifecycleRules;
  connection: RunConnection;
  monitor: Monitor;
  commands: CommandSender;
  shell: Shell;
  cleanup: Cleanup;
  signal: AbortSignal;
}

/** Where a run's view of an attached system begins. A system that the run started is seen whole, and has none of these. */
export interface JoinPoint extends Pick<SystemState, 'followedMs' | 'settledMs'> {
  /** For each incarnation, how many observations it had made before the run joined. */
  baselines: [incarnation: string, observed: number][];
}

/** The sentences to report about the run's own processes, if any of them failed. */
export interface InstrumentFailures {
  /** Each rules out a pass. */
  problems: string[];
  /** Each rules out a pass and a loss, since the failure may itself have lost events. */
  spoiled: string[];
}

/** The application in a run. A `StartedSystem` is started by the run, and an `AttachedSystem` is running already. */
export interface SystemUnderTest {
  readonly isAttached: boolean;
  /** Ends the id of each fault. An attached system's messages name no run, so this tells our faults from another run's. */
  readonly idSuffix: string;
  /** The processes that the run starts. An attached system has none. */
  readonly fleet: Fleet;
  /** The last heartbeat of each process that is running and not paused. */
  readonly alive: Heartbeat[];
  /** The last time at which the run's own doing, such as a restart, may have held events up. It is now while that lasts. */
  readonly heldUpUntilMs: number;
  readonly usesProxy: boolean;
  readonly joinPoint: JoinPoint;
  /** The address of the run's own Tool, if it has started one. */
  readonly toolUrl: string | undefined;
  /** Resolves when the system is ready for traffic. */
  start(): Promise<void>;
  /** Has the live adapters publish all that they have observed. `CommandSender.flush` says what it resolves with. */
  flush(isClosing?: boolean): Promise<Map<string, number>>;
  /** Sees to it that a fault's `limit` holds across all instances. Returns the command to send to the adapters. */
  registerFault(command: AnyFaultCommand): AnyFaultCommand;
  unregisterFault(id: string): void;
  /** Waits for a Tool that a component asked for while it started, so that the Tool is up before the first fault. */
  awaitInstruments(): Promise<void>;
  instrumentFailures(): Promise<InstrumentFailures>;
}
