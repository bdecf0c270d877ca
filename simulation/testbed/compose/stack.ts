import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { variablePrefixOf } from '../../scenario/dependencies-section.js';
import type { Scenario } from '../../scenario/scenario.js';
import type { Mask } from '../processes/capped-log.js';
import type { Cleanup } from '../processes/cleanup.js';
import { logName } from '../processes/shell.js';
import type { Running, Supervisor } from '../processes/supervisor.js';
import type { ProcessSpec } from '../processes/supervisor-protocol.js';
import { urlOf } from '../processes/variables.js';
import { Callers } from './callers.js';
import { copyFolder, createContainers } from './create-containers.js';
import type { Container } from './engine/container.js';
import { ContainerProcess } from './engine/container-process.js';
import { ask } from './engine/engine.js';
import { writeCompose } from './file/compose-cli.js';
import { isOnHostNetwork } from './file/compose-model.js';
import { storeKindOf } from './file/service-kinds.js';
import { type Layout, layOut, mainStandIn, type Route } from './plan/layout.js';
import { takesConnections } from '../../../base/local-ports.js';
import { PortClaims } from './plan/ports.js';
import type { ComposeProject } from './plan/project.js';
import { type Instance, type Member, membersOf, runFileOf } from './plan/run-file.js';
import { type Call, StandIn } from './stand-in/stand-in.js';
import { type Destination, Switchboard } from './stand-in/switchboard.js';
import { StartOrder } from './start-order.js';

export interface StackOptions {
  project: ComposeProject;
  scenario: Scenario;
  brokerUrl: string;
  outputs: { logs: string; scratch: string; masks: readonly Mask[] };
  supervisor: Supervisor;
  cleanup: Cleanup;
  signal: AbortSignal;
  onError: (error: unknown) => void;
  warn: (line: string) => void;
}

/** An instance, with the addresses of its own ports of the proxy. Those are read only when it connects. */
export interface ProxiedInstance extends Instance {
  attachment: { readonly brokerUrl: string | undefined; readonly variables: Record<string, string> };
}

/**
 * The containers of one run, as a compose project of their own, with fresh networks and volumes.
 *
 * Compose makes the containers from a file that we derive from the user's. We then start, signal and watch them through the
 * engine's API. The file's broker is not started, and each dependency gives up its host names. A stand-in container takes
 * those names, and hands us every connection. So when `worker` connects to `rabbitmq:5672`, we see from its IP address
 * which instance it is, and join it to that instance's own port of the proxy.
 */
export class Stack {
  readonly #options: StackOptions;
  readonly #layout: Layout;
  readonly #ports: PortClaims;
  readonly #name = `eventsim-${randomBytes(6).toString('hex')}`;
  readonly #folder: string;
  readonly #callers: Callers;
  readonly #switchboard: Switchboard;
  readonly #standIns = new Map<string, StandIn>();
  readonly #processes = new Map<Member, ContainerProcess>();
  #instances: readonly ProxiedInstance[] = [];
  #members: Member[] = [];
  #containers = new Map<string, Container>();
  #order: StartOrder | undefined;

  /** Claims its ports, and makes nothing yet. */
  static async plan(options: StackOptions): Promise<Stack> {
    const ports = new PortClaims();
    options.cleanup.add(() => ports.release());
    return new Stack(options, await layOut(options.project, options.scenario, ports), ports);
  }

  private constructor(options: StackOptions, layout: Layout, ports: PortClaims) {
    this.#options = options;
    this.#layout = layout;
    this.#ports = ports;
    this.#folder = options.supervisor.temporaryFolder();
    this.#callers = new Callers(options.project.engine, this.#name, options.signal);
    this.#switchboard = new Switchboard(options.onError);
    options.cleanup.add(() => rmSync(this.#folder, { recursive: true, force: true }));
  }

  /** The scenario, with a URL for each dependency that is a service. */
  get scenario(): Scenario {
    const { scenario } = this.#options;
    return { ...scenario, system: { ...scenario.system, dependencies: this.#layout.dependencies } };
  }

  /** With these, a command's `docker compose exec` reaches the run's containers, and not the user's own. */
  get variables(): Record<string, string> {
    const { host } = this.#options.project.engine;
    return { COMPOSE_PROJECT_NAME: this.#name, COMPOSE_FILE: this.#file, DOCKER_HOST: host };
  }

  /** A sentence for each stand-in that has ended, which cut its connections. */
  get failures(): string[] {
    return [...this.#standIns].flatMap(([name, { hasEnded }]) =>
      hasEnded
        ? `The container ${name}, which carries connections to the proxy, stopped during the run.`
        : [],
    );
  }

  /** The ports on the host that lead to a service. */
  publishedPortsOf(service: string): number[] {
    return (this.#layout.bindings.get(service) ?? []).map(({ published }) => published);
  }

  /** Makes every container, and starts the stand-ins. */
  async create(instances: readonly ProxiedInstance[]): Promise<void> {
    const { project, scenario, outputs, cleanup, signal } = this.#options;
    const layout = this.#layout;
    const members = (this.#members = membersOf(project, (this.#instances = instances)));
    cleanup.add(() => this.#switchboard.close());
    const { file, copies } = await runFileOf({
      project,
      layout,
      members,
      env: scenario.system.env,
      scratch: outputs.scratch,
      folder: this.#folder,
      listen: (member, route) =>
        this.#switchboard.listen(member.container, () => this.#destinationOf(member, route)),
    });
    writeCompose(this.#file, file);
    const creation = { ...this.#options, name: this.#name, file: this.#file, masks: outputs.masks };
    this.#containers = await createContainers(creation);
    cleanup.add(() => this.#stop());
    for (const copy of copies) await copyFolder(copy, this.#container(copy.container), creation);
    for (const { name, service } of members)
      if (layout.routes.some((route) => route.service === name) && !isOnHostNetwork(service))
        await this.#container(name).dropAliases();
    for (const { standIn: name } of layout.routes)
      if (this.#containers.has(name)) this.#standIns.set(name, new StandIn(this.#container(name)));
    await Promise.all(
      [...this.#standIns].map(([name, standIn]) =>
        standIn.start(
          (call, from, port) => void this.#route(name, call, from, port).catch(call.reset),
          signal,
        ),
      ),
    );
  }

  /** Starts the services that are no components, and resolves when they are ready. See `StartOrder.startOthers`. */
  startOthers(areComponentsUp: boolean): Promise<void> {
    return this.#startOrder.startOthers(areComponentsUp);
  }

  /** Starts the container of an instance, once what it depends on is ready. */
  start(instance: string, output: Pick<ProcessSpec, 'masks' | 'awaited'>): Running {
    const member = this.#members.find((each) => each.instance?.instance === instance);
    if (!member) throw new Error(`${instance} has no container`);
    return this.#launch(member, this.#startOrder.before(member), output);
  }

  get #file(): string {
    return join(this.#folder, 'compose.json');
  }

  get #startOrder(): StartOrder {
    const { project, signal } = this.#options;
    return (this.#order ??= new StartOrder({
      members: this.#members,
      containerOf: ({ container }) => this.#container(container),
      launch: (member) => this.#launch(member, Promise.resolve(), {}),
      processOf: (member) => this.#processes.get(member),
      isListening: (member) => this.#isListening(member),
      async imageCheckOf({ service: { image = '' } }) {
        const { Config } = await ask(`inspect ${image}`, project.engine.api.getImage(image).inspect());
        return (Config as { Healthcheck?: { Test?: string[] } }).Healthcheck?.Test;
      },
      logOf: (member) => this.#logOf(member),
      timeoutMs: project.spec.readyWithin,
      signal,
    }));
  }

  #container(name: string): Container {
    const container = this.#containers.get(name);
    if (!container) throw new Error(`Compose made no container for ${name}`);
    return container;
  }

  #logOf({ name, instance }: Member): string {
    return join(this.#options.outputs.logs, logName(instance?.instance ?? name));
  }

  #launch(
    member: Member,
    after: Promise<void>,
    output: Pick<ProcessSpec, 'masks' | 'awaited'>,
  ): ContainerProcess {
    const process = new ContainerProcess({
      container: this.#container(member.container),
      hasTerminal: member.service.tty === true,
      log: this.#logOf(member),
      masks: output.masks ?? this.#options.outputs.masks,
      awaited: output.awaited,
      after: after.then(() => this.#ports.handOver(member.container)),
    });
    this.#processes.set(member, process);
    void process.exited.then(() => {
      this.#callers.forget();
      this.#switchboard.hangUp(member.container);
    });
    return process;
  }

  /** A store's health check may pass while the store still sets itself up, and takes no connections yet. */
  async #isListening({ name, service, instance }: Member): Promise<boolean> {
    const { project, signal } = this.#options;
    const route = this.#layout.routes.find((each) => each.service === name);
    const port = route?.port ?? storeKindOf(service)?.port;
    if (instance || port === undefined) return true;
    if (isOnHostNetwork(service)) return takesConnections(port);
    // The engine takes a connection to a published port whether or not the container does, so we ask from the inside.
    const standIn = this.#standIns.get(mainStandIn);
    const addresses = (await this.#callers.find((each) => each.service === name, 0))?.addresses ?? [];
    return (
      !standIn || (addresses.length > 0 && standIn.reaches(addresses, port, project.standIn.node, signal))
    );
  }

  async #route(standIn: string, call: Call, from: string, port: number): Promise<void> {
    const route = this.#layout.routes.find((each) => each.standIn === standIn && each.port === port);
    const caller = await this.#callers.find(({ addresses }) => addresses.includes(from));
    if (!route || !caller) return call.reset();
    const member = this.#members.find(({ container }) => container === caller.service);
    this.#switchboard.join(caller.service, call, this.#destinationOf(member, route));
  }

  /** An instance goes through its own port of the proxy. Any other container goes straight there. */
  #destinationOf(member: Member | undefined, { dependency, url }: Route): Destination {
    const { brokerUrl } = this.#options;
    const attachment = this.#instances.find((each) => each === member?.instance)?.attachment;
    const spec = this.#layout.dependencies[dependency ?? ''];
    if (dependency === undefined || !spec)
      return { url: url ?? attachment?.brokerUrl ?? brokerUrl, isBroker: url === undefined };
    return {
      url: attachment?.variables[`${variablePrefixOf(dependency)}_URL`] ?? urlOf(spec, brokerUrl),
      isBroker: false,
    };
  }

  async #stop(): Promise<void> {
    for (const standIn of this.#standIns.values()) standIn.close();
    await Promise.all([...this.#processes.values()].map((process) => process.stop()));
  }
}
