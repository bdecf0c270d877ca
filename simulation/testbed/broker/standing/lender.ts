import { messageOf } from '../../../../base/errors.js';
import { quoted } from '../../../../base/text.js';
import type { OwnBroker } from '../broker.js';
import type { ControlReply, ControlRequest } from './control.js';
import { SharedVhost } from './shared-vhost.js';

export interface LenderParts {
  broker: OwnBroker;
  url: string;
  signal: AbortSignal;
  say: (line: string) => void;
  /** The node is gone for good. */
  onDeath: (reason: string) => void;
}

/** How long a run's programs may take to leave the broker. Those of a killed run are only then being stopped. */
const patienceMs = { afterRun: 5000, afterKill: 30_000 };
const maxQueuesNamed = 10;
const maxFailedChecks = 3;

/**
 * Lends a broker to one run at a time, and carries out what only its owner can. A run is known by its connection, so the
 * loan ends even if the run is killed. The broker is then brought back if it is down, and cleared.
 */
export class Lender {
  readonly #parts: LenderParts;
  readonly #vhost: SharedVhost;
  #borrower: object | undefined;
  #needsClearing = false;
  #bringBack: (() => Promise<void>) | undefined;
  #lastTurn: Promise<unknown> = Promise.resolve();
  #failedChecks = 0;

  constructor(parts: LenderParts) {
    this.#parts = parts;
    this.#vhost = new SharedVhost(parts.broker, parts.url);
  }

  async answer(run: object, request: ControlRequest): Promise<ControlReply> {
    const { broker, url } = this.#parts;
    if (request.do === 'describe') return { url };
    if (request.do === 'definitions') return { definitions: await this.#vhost.definitions() };
    if (request.do === 'borrow') return this.#lend(run, request.patterns);
    if (run !== this.#borrower) return { error: 'This run has not borrowed the broker.' };
    return this.#inTurn(async () => {
      switch (request.do) {
        case 'setPolicies':
          await broker.setPolicies(request.policies);
          return {};
        case 'takeDown':
          this.#parts.say('A run is restarting the broker, which cuts every connection');
          this.#bringBack = await broker.takeDown?.(request.how);
          return {};
        case 'bringBack':
          await this.#ensureUp();
          return {};
        case 'clear':
          return this.#clear(patienceMs.afterRun);
      }
    });
  }

  /** The run's connection has ended. */
  takeBack(run: object): void {
    if (run !== this.#borrower) return;
    this.#borrower = undefined;
    this.#inTurn(() => this.#clear(patienceMs.afterKill)).catch((error: unknown) => {
      if (!this.#parts.signal.aborted)
        this.#parts.say(`What a run left could not be removed: ${messageOf(error)}`);
    });
  }

  /** Notices if the node has died by itself. */
  async checkAlive(): Promise<void> {
    const { broker, onDeath } = this.#parts;
    try {
      await this.#inTurn(async () => this.#bringBack ?? broker.request('GET', 'vhosts'));
      this.#failedChecks = 0;
    } catch (error) {
      if (++this.#failedChecks >= maxFailedChecks) onDeath(`It no longer answers: ${messageOf(error)}.`);
    }
  }

  /** Resolves when nothing is being done to the node. Once the signal is aborted, nothing more begins. */
  async idle(): Promise<void> {
    await this.#lastTurn;
  }

  async #lend(run: object, patterns: readonly string[]): Promise<ControlReply> {
    const isAgain = run === this.#borrower;
    if (this.#borrower && !isAgain) return { obstacle: 'another run is using it' };
    this.#borrower = run;
    return this.#inTurn(async () => {
      const obstacle = await this.#vhost.admit(patterns, isAgain);
      this.#needsClearing = obstacle === undefined;
      if (obstacle !== undefined && run === this.#borrower) this.#borrower = undefined;
      return { obstacle, isMonitored: this.#vhost.isMonitored };
    });
  }

  async #ensureUp(): Promise<void> {
    await this.#bringBack?.().catch((error: unknown) => {
      this.#parts.onDeath(messageOf(error));
      throw error;
    });
    this.#bringBack = undefined;
  }

  async #clear(waitMs: number): Promise<ControlReply> {
    const { say, signal } = this.#parts;
    await this.#ensureUp();
    if (!this.#needsClearing) return {};
    const { removed, obstacle } = await this.#vhost.clear(waitMs, signal);
    this.#needsClearing = false;
    const names = removed.slice(0, maxQueuesNamed).map(quoted).join(', ');
    if (obstacle !== undefined) say(`A run has ended. Its queues stay, because ${obstacle}`);
    else if (removed.length > 0)
      say(
        `A run has ended. Removed the queues that were declared during it: ${names}${removed.length > maxQueuesNamed ? ', …' : ''}`,
      );
    return { obstacle };
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#lastTurn.then(() => {
      this.#parts.signal.throwIfAborted();
      return work();
    });
    this.#lastTurn = result.catch(() => {});
    return result;
  }
}
