import type { Socket } from 'node:net';
import type { DependencyAddress } from '../../../base/dependency-url.js';
import { messageOf } from '../../../base/errors.js';
import type { FaultEffect } from '../../faults/behavior.js';
import type { Pipe } from '../relay/pipe.js';
import { Relay } from '../relay/relay.js';
import { endGently, reset } from '../relay/sockets.js';
import type { CallStep, Conversation, Intervention, Link, Opener, Opening, Operation } from './protocol.js';

/** What a fault does at a step of a call. `fault` is its id. */
export type CallHit = Pick<FaultEffect, 'error' | 'hold' | 'afterwards'> & { fault: string };

/** What a connection needs from the rest of the proxy, which knows the events and the faults. */
export interface CallObserver extends Pick<Link, 'operation' | 'settle' | 'unreadable' | 'mayIntervene'> {
  /** A hit that kills has frozen the connection by the time that this returns. */
  hit(when: 'before' | 'after', step: CallStep, operations: readonly Operation[]): CallHit | undefined;
  /** The service could not be reached, or a side broke the protocol. The connection is then closed. */
  onProblem(problem: string): void;
  onEnded(): void;
}

export type Direction = 'toServer' | 'toClient';

const openingTimeoutMs = 30_000;
/** How long the link to the service is kept after the client has gone, to learn whether a commit went through. */
const outcomeTimeoutMs = 2000;

/**
 * One client's connection to a dependency, and the connection to the service that the proxy opened for it.
 *
 * The protocol's `Opener` connects to the service. A `Relay` then moves the bytes, and the protocol's `Conversation` reads
 * them. This class carries out what the faults ask for. It stops listening to the service only when no commit is under
 * way. For example, if the client is killed right after it sent COMMIT, the answer is still read, so the proxy knows that
 * the rows are stored although the client never did.
 */
export class DependencyConnection {
  /** False until the service has been reached. */
  isOpen = false;
  readonly #client: Socket;
  readonly #observer: CallObserver;
  readonly #opening = new AbortController();
  /** The stalls, paces and delays that were asked for before there was a relay. */
  readonly #early = new Set<(relay: Relay) => void>();
  #relay: Relay | undefined;
  #conversation: Conversation | undefined;
  /** The part of an answer that a fault is delaying. */
  #delayed: { fault: string; bytes: Buffer[]; release: () => void } | undefined;
  /** The client is told nothing more, and nothing more of what it sends is forwarded. */
  #isFrozen = false;
  #hasClientEnded = false;
  #isClientDead = false;
  /** What to do when no commit is under way any more. */
  #afterOutcome: (() => void) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isOver = false;

  constructor(client: Socket, observer: CallObserver) {
    this.#client = client.on('error', () => {});
    this.#observer = observer;
  }

  async open(opener: Opener, address: DependencyAddress): Promise<void> {
    const { signal } = this.#opening;
    const unreadable = (reason: string): void => this.#observer.unreadable(reason);
    if (this.#isOver) return;
    this.#timer = setTimeout(() => this.#fail('connecting took too long'), openingTimeoutMs);
    try {
      const opening = await opener(this.#client, { address, signal, unreadable });
      clearTimeout(this.#timer);
      if (opening && !signal.aborted) this.#relayTo(opening);
      else this.#finish();
    } catch (error) {
      this.#fail(messageOf(error));
    }
  }

  /** Applies a stall, a pace or a delay to one direction, now or as soon as there is a relay. Returns how to undo it. */
  hinder(direction: Direction, apply: (pipe: Pipe) => () => void): () => void {
    if (this.#relay) return apply(this.#relay[direction]);
    let undo = (): void => void this.#early.delete(later);
    const later = (relay: Relay): void => void (undo = apply(relay[direction]));
    this.#early.add(later);
    return () => undo();
  }

  /** Lets nothing more pass in either direction, and leaves the client connected. */
  freeze(): void {
    if (this.#isFrozen) return;
    this.#isFrozen = true;
    const relay = this.#relay;
    if (!relay) return this.cut('reset');
    relay.toServer.stop();
    this.#delayed?.release();
    if (this.#conversation) relay.toClient.clear();
    else relay.toClient.stop();
    if (this.#client.readableEnded) return this.cut('close');
    for (const event of ['end', 'close']) this.#client.once(event, () => this.cut('close'));
  }

  /** Ends the client's side at once, with a TCP reset or a FIN, and the service's side when no commit is under way. */
  cut(how: 'reset' | 'close'): void {
    if (this.#isOver) return;
    if (this.#relay) this.freeze();
    this.#relay?.toClient.outlet.flush();
    if (how === 'reset') reset(this.#client);
    else endGently(this.#client);
    this.#whenOutcomeIsKnown(() => this.#finish());
  }

  /** Called when the client's process has died. What it had sent is forwarded, whichever faults were holding it up. */
  drain(): void {
    this.#isClientDead = true;
    if (!this.#relay) return this.cut('reset');
    this.#relay.toServer.clear();
    if (this.#hasClientEnded || (!this.#conversation && !this.#client.readable)) this.cut('close');
  }

  /** Passes on an answer that was delayed by a fault which is no longer in force. */
  releaseUnless(isInForce: (fault: string) => boolean): void {
    if (this.#delayed && !isInForce(this.#delayed.fault)) this.#delayed.release();
  }

  #relayTo({ server, follow }: Opening): void {
    const client = this.#client;
    const conversation = (this.#conversation = follow?.(this.#link()));
    const relay = (this.#relay = new Relay(
      client,
      server,
      conversation && {
        toServer: {
          buffer: conversation.toServer.buffer,
          forwardNext: (bytes) => conversation.toServer.forwardNext(bytes),
          onEnd: () => this.#clientEnded(server),
          onError: (error) => this.#fail(`the client: ${messageOf(error)}`),
        },
        toClient: {
          buffer: conversation.toClient.buffer,
          forwardNext: (bytes) => this.#readReply(conversation, bytes),
          onEnd: () => this.#finish(server.errored ? 'reset' : 'close'),
          onError: (error) => this.#fail(`the service: ${messageOf(error)}`),
        },
      },
    ));
    this.isOpen = true;
    for (const apply of this.#early) apply(relay);
    if (!conversation) {
      const onClose = (): void => {
        if (client.destroyed && server.destroyed) this.#finish();
      };
      for (const socket of [client, server]) socket.once('close', onClose);
      client.once('end', () => this.#isClientDead && this.cut('close'));
    }
    relay.toServer.start();
    relay.toClient.start();
  }

  #link(): Link {
    const observer = this.#observer;
    return {
      toServer: (bytes) => this.#relay?.toServer.outlet.send(bytes),
      toClient: (bytes) => {
        if (this.#delayed) this.#delayed.bytes.push(bytes);
        else if (!this.#isFrozen) this.#relay?.toClient.outlet.send(bytes);
      },
      operation: (heading) => observer.operation(heading),
      get mayIntervene() {
        return observer.mayIntervene;
      },
      before: (step, operations) => this.#before(step, operations),
      after: (step, operations) => this.#after(step, operations),
      settle: (operations, ending) => observer.settle(operations, ending),
      unreadable: (reason) => observer.unreadable(reason),
    };
  }

  #before(step: CallStep, operations: readonly Operation[]): Intervention | undefined {
    if (this.#isFrozen) return 'hold';
    const hit = this.#observer.hit('before', step, operations);
    if (!hit) return undefined;
    if (hit.error !== undefined) return { error: hit.error };
    if (hit.afterwards === 'reset' || hit.afterwards === 'close') this.cut(hit.afterwards);
    const resume = hit.hold && this.#relay?.toServer.stall(() => {});
    if (resume) setTimeout(resume, hit.hold?.ms).unref();
    return 'hold';
  }

  #after(step: CallStep, operations: readonly Operation[]): void {
    const hit = this.#isFrozen ? undefined : this.#observer.hit('after', step, operations);
    if (hit?.afterwards === 'reset' || hit?.afterwards === 'close') this.cut(hit.afterwards);
    if (hit?.hold && !this.#delayed) this.#delayAnswer(hit.fault, hit.hold.ms);
  }

  #delayAnswer(fault: string, delayMs: number): void {
    const pipe = this.#relay?.toClient;
    const resume = pipe?.stall(() => {});
    const bytes: Buffer[] = [];
    const release = (): void => {
      clearTimeout(timer);
      this.#delayed = undefined;
      if (!this.#isFrozen) for (const piece of bytes) pipe?.outlet.send(piece);
      resume?.();
    };
    const timer = setTimeout(release, delayMs).unref();
    this.#delayed = { fault, bytes, release };
  }

  #readReply(conversation: Conversation, preferredBytes: number): number {
    const bytes = conversation.toClient.forwardNext(preferredBytes);
    if (this.#afterOutcome && !conversation.awaitsOutcome) queueMicrotask(() => this.#afterOutcome?.());
    return bytes;
  }

  /** A client that has sent its FIN may still be waiting for replies, so those go on until the service closes too. */
  #clientEnded(server: Socket): void {
    this.#hasClientEnded = true;
    if (this.#isClientDead || this.#client.destroyed) return this.cut('close');
    this.#client.once('close', () => this.cut('close'));
    this.#whenOutcomeIsKnown(() => {
      this.#relay?.toServer.outlet.flush();
      server.end();
    });
  }

  /** It never acts at once, because the protocol may be in the middle of a message. */
  #whenOutcomeIsKnown(action: () => void): void {
    clearTimeout(this.#timer);
    const run = (): void => {
      clearTimeout(this.#timer);
      this.#afterOutcome = undefined;
      action();
    };
    this.#afterOutcome = run;
    this.#timer = setTimeout(run, outcomeTimeoutMs);
    if (!this.#relay) return run();
    queueMicrotask(() => !this.#conversation?.awaitsOutcome && this.#afterOutcome?.());
  }

  #fail(problem: string): void {
    if (this.#isOver) return;
    this.#observer.onProblem(problem);
    this.#finish('reset');
  }

  #finish(how: 'reset' | 'close' = 'close'): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#afterOutcome = undefined;
    clearTimeout(this.#timer);
    this.#conversation?.end();
    if (this.#relay) this.#relay.cut(how);
    else {
      this.#opening.abort();
      if (how === 'reset') reset(this.#client);
      else endGently(this.#client.resume());
    }
    this.#observer.onEnded();
  }
}
