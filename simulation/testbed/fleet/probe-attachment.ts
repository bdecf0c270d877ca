import { type Journal, journalsIn } from '../../../reporting/journal.js';
import type { TestbedFolder } from '../../../reporting/testbed-folder.js';
import type { Ending, ObservationBatch } from '../../../schemas/generated.js';
import type { Scope } from '../../../schemas/routing.js';
import type { Attachment, ProcessEnd } from './attachment.js';
import type { Inspector } from '../../../rabbitmq/client/inspector.js';
import { hasDisconnected, isRunning, killProcess, recoverJournal } from './recovered-journal.js';

export interface ProbeContext {
  scope: Scope;
  folder: TestbedFolder;
  inspector: Inspector;
  forward: (batch: ObservationBatch) => void;
}

/** A probe dies with its process. It writes each observation to a journal file first, so the run can publish what it could not. */
export class ProbeAttachment implements Attachment {
  readonly brokerUrl = undefined;
  readonly variables = {};
  readonly #instance: string;
  readonly #preload: string | undefined;
  readonly #context: ProbeContext;
  readonly #finished: string[] = [];

  /** With no module to preload, the program attaches the probe itself. */
  constructor(instance: string, preload: string | undefined, context: ProbeContext) {
    this.#instance = instance;
    this.#preload = preload;
    this.#context = context;
  }

  get #journals(): Journal[] {
    return journalsIn(this.#context.folder.journals(this.#instance));
  }

  get incarnations(): string[] {
    return [...this.#finished, ...this.#journals.map((journal) => journal.incarnation)];
  }

  get hasConnected(): boolean {
    return this.#journals.length > 0;
  }

  get obstacle(): string | undefined {
    return this.incarnations.length > 0 ? undefined : this.#context.folder.obstacleOf(this.#instance);
  }

  prepare(env: Record<string, string | undefined>): void {
    if (this.#preload)
      env.NODE_OPTIONS = `${env.NODE_OPTIONS ?? ''} --import ${JSON.stringify(this.#preload)}`.trim();
  }

  finish(ending: Ending): Promise<ProcessEnd> {
    return this.#finish(this.#journals, ending);
  }

  async finishDeadChildren(): Promise<void> {
    await this.#finish(
      this.#journals.filter(({ pid }) => !isRunning(pid)),
      'crashed',
    );
  }

  async killStrays(): Promise<void> {
    // The system may have reused the pid. So kill it only if its probe is still connected to the broker, which shows
    // that the pid is still the probe's.
    for (const journal of this.#journals.filter(({ pid }) => isRunning(pid))) {
      if (!(await hasDisconnected(journal, this.#context.inspector, 500))) killProcess(journal.pid);
    }
  }

  async #finish(journals: Journal[], ending: Ending): Promise<ProcessEnd> {
    const { scope, inspector, forward } = this.#context;
    const end: ProcessEnd = { incarnations: [], disconnected: true };
    for (const journal of journals) {
      const { incarnation } = journal;
      if (!(await hasDisconnected(journal, inspector))) end.disconnected = false;
      // Another call may have recovered this journal while we waited.
      else if (!this.#finished.includes(incarnation)) {
        const { batches, aimedKill } = recoverJournal(
          journal,
          { ...scope, instance: this.#instance, incarnation },
          ending,
        );
        batches.forEach(forward);
        end.aimedKill ??= aimedKill;
        end.incarnations.push(incarnation);
        this.#finished.push(incarnation);
      }
    }
    return end;
  }
}
