import { resolve } from 'node:path';
import { InputError } from '../../../../base/errors.js';
import { nearest, quoted } from '../../../../base/text.js';
import { serviceUses } from '../../../scenario/compose-references.js';
import type { ComposeSpec } from '../../../scenario/compose-section.js';
import type { Scenario } from '../../../scenario/scenario.js';
import type { SystemSpec } from '../../../scenario/system-section.js';
import type { Mask } from '../../processes/capped-log.js';
import { variableMasksOf } from '../../processes/masks.js';
import type { Supervisor } from '../../processes/supervisor.js';
import { connectToEngine, type Engine } from '../engine/engine.js';
import { type BrokerService, brokerServiceOf } from '../file/broker-service.js';
import { type ComposeCli, findComposeCli, readCompose } from '../file/compose-cli.js';
import { type ComposeModel, type Service, variablesOf } from '../file/compose-model.js';
import { neededServices } from '../file/needed-services.js';
import { isRabbitMq, textOf } from '../file/service-kinds.js';
import { type StandInImage, standInImageFor } from '../stand-in/stand-in-image.js';
import { provideImages } from './images.js';

/** A compose file that has been read, and whose images are ready. All runs of a session share it. */
export interface ComposeProject {
  spec: ComposeSpec;
  cli: ComposeCli;
  engine: Engine;
  model: ComposeModel;
  /** The services that a run starts, each with the image that it runs. The file's broker is not among them. */
  services: Map<string, Service>;
  broker: BrokerService | undefined;
  standIn: StandInImage;
  /** For the secrets in its variables. */
  masks: Mask[];
}

export interface Preparation {
  supervisor: Supervisor;
  signal: AbortSignal;
  say: (line: string) => void;
}

function checkNames({ services }: ComposeModel, system: SystemSpec): void {
  for (const { service, path } of serviceUses(system)) {
    if (!Object.hasOwn(services, service))
      throw new InputError(
        `${path.join('.')}: The compose file has no service ${quoted(service)}.${nearest(service, Object.keys(services))}`,
      );
    const mode = services[service]?.network_mode ?? '';
    if (mode.includes(':') && path[1] !== 'compose')
      throw new InputError(
        `${path.join('.')}: ${quoted(service)} has network_mode ${quoted(mode)}, so its connections can't be told from that container's. Give it a network of its own, in a second file under system.compose.file.`,
      );
  }
}

function checkServices(services: Map<string, Service>, { broker }: ComposeSpec): void {
  for (const [name, service] of services) {
    if (broker === undefined && isRabbitMq(service))
      throw new InputError(
        `The service ${quoted(name)} is a RabbitMQ, whose traffic the run would not see. Add broker: ${name} to system.compose.`,
      );
    if ([service.network_mode ?? '', ...service.volumes_from].some((each) => each.startsWith('container:')))
      throw new InputError(
        `The service ${quoted(name)} shares the network or the volumes of a container that is not the run's. Take that out, in a second file under system.compose.file.`,
      );
  }
}

/** The texts of the file's `secrets`, as variables that are named like one. */
const secretsOf = ({ secrets }: ComposeModel): [name: string, value: string][] =>
  Object.values(secrets).map(({ file, environment = '' }) => [
    'SECRET',
    file === undefined ? (process.env[environment] ?? '') : textOf(file),
  ]);

async function prepare(
  { system, folder }: Scenario,
  spec: ComposeSpec,
  how: Preparation,
): Promise<ComposeProject> {
  const cli = await findComposeCli();
  const model = await readCompose(
    cli,
    spec.file.map((file) => resolve(folder, file)),
  );
  checkNames(model, system);
  const named = serviceUses(system).map(({ service }) => service);
  const needed = neededServices(model, named, spec.broker);
  const stated = new Map(Object.entries(model.services).filter(([name]) => needed.includes(name)));
  checkServices(stated, spec);
  const own = spec.broker === undefined ? undefined : model.services[spec.broker];
  const engine = await connectToEngine();
  const standIn = await standInImageFor(engine, spec.standInImage);
  const masks = variableMasksOf([...variablesOf(model), ...secretsOf(model)]);
  const services = await provideImages({ cli, engine, model, masks, ...how }, stated, standIn.image);
  return { spec, cli, engine, model, services, broker: own && brokerServiceOf(model, own), standIn, masks };
}

/** Reads each compose file and builds its images once, however many runs use it. */
export class ComposeProjects {
  readonly #prepared = new Map<string, Promise<ComposeProject>>();

  async of(scenario: Scenario, how: Preparation): Promise<ComposeProject | undefined> {
    const { system, folder } = scenario;
    if (!system.compose) return undefined;
    const key = JSON.stringify([folder, system.compose, serviceUses(system)]);
    const project = this.#prepared.get(key) ?? prepare(scenario, system.compose, how);
    this.#prepared.set(key, project);
    return project.catch((error: unknown) => {
      this.#prepared.delete(key);
      throw error;
    });
  }
}

/** The scenario with the plug-ins of the compose file's broker, and with its definitions unless it has its own. */
export function withFileBroker<Given extends Scenario>(
  scenario: Given,
  project: ComposeProject | undefined,
): Given {
  if (!project?.broker) return scenario;
  const { system, definitions = project.broker.definitions() } = scenario;
  const plugins = system.broker.plugins ?? project.broker.plugins;
  return { ...scenario, definitions, system: { ...system, broker: { ...system.broker, plugins } } };
}
