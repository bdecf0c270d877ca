import { type Journal, journalsIn } from '../../../runtime/reporting/journal.js';
import type { TestbedFolder } from '../../../runtime/reporting/testbed-folder.js';
import type { Ending, ObservationBatch } from '../../../schemas/generated.js';
import type { Scope } from '../../../schemas/routing.js';
import type { Attachment, Burial } from './attachment.js';
import type { Inspector } from '../../../rabbitmq/client/inspector.js';
import { hasDisconnected, isRunning, killProcess, recoverJournal } from './recovered-journal.js';

export interface ProbeContext {
  scope: Scope;
  folder: TestbedFolder;
  inspector: Inspector;
  forward: (batch: ObservationBatch) => void;
}

/** A probe dies with its process, and leaves its journal behind. */
export class ProbeAttachment implements Attachment {
  readonly brokerUrl = undefined;
  readonly variables = {};
  readonly #instance: string;
  readonly #preload: string | undefined;
  readonly #context: ProbeContext;
  readonly #buried: string[] = [];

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
    return [...this.#buried, ...this.#journals.map((journal) => journal.incarnation)];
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

  bury(ending: Ending): Promise<Burial> {
    return this.#bury(this.#journals, ending);
  }

  async buryChildren(): Promise<void> {
    await this.#bury(
      this.#journals.filter(({ pid }) => !isRunning(pid)),
      'crashed',
    );
  }

  async killStrays(): Promise<void> {
    // Its open connection shows that the pid is still its own.
    for (const journal of this.#journals.filter(({ pid }) => isRunning(pid))) {
      if (!(await hasDisconnected(journal, this.#context.inspector, 500))) killProcess(journal.pid);
    }
  }

  async #bury(journals: Journal[], ending: Ending): Promise<Burial> {
    const { scope, inspector, forward } = this.#context;
    const burial: Burial = { incarnations: [], disconnected: true };
    for (const journal of journals) {
      const { incarnation } = journal;
      if (!(await hasDisconnected(journal, inspector))) burial.disconnected = false;
      // Another look may have got there first.
      else if (!this.#buried.includes(incarnation)) {
        const { batches, aimedKill } = recoverJournal(
          journal,
          { ...scope, instance: this.#instance, incarnation },
          ending,
        );
        batches.forEach(forward);
        burial.aimedKill ??= aimedKill;
        burial.incarnations.push(incarnation);
        this.#buried.push(incarnation);
      }
    }
    return burial;
  }
}
