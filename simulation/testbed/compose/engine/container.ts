import { type Duplex, PassThrough, type Readable } from 'node:stream';
import type Docker from 'dockerode';
import { z } from 'zod';
import { until } from '../../../../base/clock.js';
import { ask, type Engine, hijack } from './engine.js';

export interface Attached {
  input: Duplex;
  output: Readable;
  errors: Readable;
}

const execTimeoutMs = 30_000;

/** A container that exists, with the calls that a run makes on it. */
export class Container {
  readonly service: string;
  readonly #engine: Engine;
  readonly #container: Docker.Container;
  #config: Promise<Docker.ContainerInspectInfo> | undefined;

  constructor(engine: Engine, id: string, service: string) {
    this.service = service;
    this.#engine = engine;
    this.#container = engine.api.getContainer(id);
  }

  inspect(): Promise<Docker.ContainerInspectInfo> {
    return ask(`inspect ${this.service}`, this.#container.inspect());
  }

  /** Call it before `start`, so that no output is missed. The streams end when the container exits. */
  async attach({ hasTerminal = false, hasInput = false }): Promise<Attached> {
    const path = `/containers/${this.#container.id}/attach?stream=1&stdout=1&stderr=1&stdin=${Number(hasInput)}`;
    const input = await ask(`attach to ${this.service}`, hijack(this.#engine, path));
    const [output, errors] = [new PassThrough(), new PassThrough()];
    if (hasTerminal) input.pipe(output, { end: false });
    else this.#engine.api.modem.demuxStream(input, output, errors);
    input
      .on('error', () => {})
      .on('end', () => input.destroy())
      .on('close', () => [output, errors].forEach((stream) => stream.end()));
    return { input, output, errors };
  }

  async start(): Promise<void> {
    await ask(`start ${this.service}`, this.#container.start());
  }

  /** Resolves with its exit code, however long it runs. */
  async wait(): Promise<number> {
    return z.object({ StatusCode: z.number() }).parse(await this.#container.wait()).StatusCode;
  }

  /** SIGSTOP and SIGCONT freeze and thaw all its processes. SIGTERM stands for its own stop signal. False if that failed. */
  async send(signal: NodeJS.Signals): Promise<boolean> {
    const call = async (): Promise<unknown> => {
      if (signal === 'SIGSTOP') return this.#container.pause();
      if (signal === 'SIGCONT') return this.#container.unpause();
      if (signal !== 'SIGTERM') return this.#container.kill({ signal });
      const { Config } = await (this.#config ??= this.inspect());
      return this.#container.kill({ signal: ('StopSignal' in Config && Config.StopSignal) || signal });
    };
    return ask(`signal ${this.service}`, call()).then(
      () => true,
      () => false,
    );
  }

  /** Whether the command exits with 0 inside the container. */
  async succeeds(command: string[], signal: AbortSignal): Promise<boolean> {
    const what = `run a command in ${this.service}`;
    try {
      const exec = await ask(
        what,
        this.#container.exec({ Cmd: command, AttachStdout: true, AttachStderr: true }),
      );
      const output = (await ask(what, exec.start({}))).on('error', () => {}).resume();
      await until(() => output.readableEnded || output.destroyed, {
        timeoutMs: execTimeoutMs,
        signal,
      }).finally(() => output.destroy());
      const { Running, ExitCode } = await ask(what, exec.inspect());
      return !Running && ExitCode === 0;
    } catch {
      return false;
    }
  }

  /** Joins each of its networks again, without the service's name that compose has given it there. */
  async dropAliases(): Promise<void> {
    const { Id, NetworkSettings } = await this.inspect();
    for (const name of Object.keys(NetworkSettings.Networks)) {
      const network = this.#engine.api.getNetwork(name);
      await ask(`rename ${this.service}`, network.disconnect({ Container: Id }));
      await ask(`rename ${this.service}`, network.connect({ Container: Id }));
    }
  }

  /** Unpacks a tar archive into a folder of the container. */
  async unpack(archive: string, path: string): Promise<void> {
    await ask(`copy files into ${this.service}`, this.#container.putArchive(archive, { path }), 600_000);
  }
}
