import { withoutAdapterState } from '../../../schemas/adapter-state.js';
import type { ChangeCause, ComponentStatus, Heartbeat } from '../../../schemas/generated.js';
import { toolsId } from '../../../schemas/model/default.js';
import {
  type EPA,
  type ModelElement,
  newBuffer,
  newChannel,
  newEPA,
  newMachine,
  newState,
  newSubscription,
} from '../../../schemas/model/generated/model.js';
import { primitiveCodecs } from '../../../schemas/model/values.js';
import type { Observation } from '../../../schemas/observation.js';
import type { Topology } from '../../../rabbitmq/model/topology.js';
import type { Snapshot } from './snapshot.js';
import type { Containers } from '../../../base/sets.js';

/** The ids of the elements that one instance adds to the element of its component. */
type InstanceElements = Pick<EPA, 'machines' | 'states' | 'inputBuffers' | 'outputBuffers' | 'subscriptions'>;

interface Component {
  /** What each live instance adds, by its incarnation. */
  shares: Map<string, InstanceElements>;
  dependsOn: Set<string>;
  hasAdapter: boolean;
}

const maxComponents = 2000;
const maxChannels = 20_000;
const maxBuffers = 50;

const componentId = (name: string): string => toolsId('component', name);

/**
 * Makes the Tool's own elements in the snapshot, from heartbeats and observations. In the default metamodel a component
 * is an `EPA` (event processing agent), an instance is a `Machine`, and a route between components is a `Channel`.
 */
export class OwnElements {
  readonly #snapshot: Snapshot;
  readonly #topology: Pick<Topology, 'bindingsOf'>;
  readonly #components = new Map<string, Component>();
  readonly #channels = new Set<string>();

  constructor(snapshot: Snapshot, topology: Pick<Topology, 'bindingsOf'>) {
    this.#snapshot = snapshot;
    this.#topology = topology;
  }

  get containers(): Containers {
    return { components: this.#components, channels: this.#channels };
  }

  beat(heartbeat: Heartbeat): void {
    for (const status of heartbeat.components) {
      const component = this.#component(status.name);
      if (!component) continue;
      const { elements, share } = this.#partsOf(heartbeat, status);
      const isNews = JSON.stringify(share) !== JSON.stringify(component.shares.get(heartbeat.incarnation));
      component.shares.set(heartbeat.incarnation, share);
      component.hasAdapter = true;
      this.#snapshot.derive(isNews ? [...elements, epaOf(status.name, component)] : elements, 'heartbeat');
    }
  }

  depart(incarnation: string, cause: ChangeCause): void {
    for (const [name, component] of this.#components) {
      const share = component.shares.get(incarnation);
      if (share && component.shares.delete(incarnation))
        this.#snapshot.derive([epaOf(name, component)], cause, share.machines);
    }
  }

  /** Adds the channels that these deliveries came by, and the components at their ends if they are new. */
  observe(rows: readonly Observation[]): void {
    let last: Observation | undefined;
    for (const row of rows) {
      if (row.kind !== 'received' || row.peer === '') continue;
      if (row.peer !== last?.peer || row.queue !== last.queue || row.component !== last.component)
        this.#addChannel((last = row));
    }
  }

  #addChannel({ peer: from, component: to, queue, exchange }: Observation): void {
    const name = `${from}\0${queue}\0${to}`;
    if (this.#channels.has(name) || this.#channels.size >= maxChannels) return;
    const [sender, receiver] = [this.#component(from), this.#component(to)];
    if (!sender || !receiver) return;
    this.#channels.add(name);
    receiver.dependsOn.add(componentId(from));
    const channel = newChannel({
      id: toolsId('channel', from, queue, to),
      kind: exchange === '' ? 'direct' : 'eventBus',
      exchange: exchange || null,
      queue,
      endpoints: [componentId(from), componentId(to)],
    });
    this.#snapshot.derive(
      [epaOf(from, sender), ...(from === to ? [] : [epaOf(to, receiver)]), channel],
      'observation',
    );
  }

  #component(name: string): Component | undefined {
    if (!this.#components.has(name) && this.#components.size < maxComponents)
      this.#components.set(name, { shares: new Map(), dependsOn: new Set(), hasAdapter: false });
    return this.#components.get(name);
  }

  #partsOf(
    { instance, incarnation, adapter, host, pid }: Heartbeat,
    status: ComponentStatus,
  ): { elements: ModelElement[]; share: InstanceElements } {
    const { name, consumes, state, counts } = status;
    const machine = toolsId('instance', incarnation, name);
    const values = primitiveCodecs.json.read?.(withoutAdapterState(state) as never) ?? {};
    const states = [newState({ id: toolsId('state', incarnation, name), values, machine })];
    const reported = [
      { name: 'in flight', isOutput: false, size: counts.inFlight, capacity: null },
      ...status.buffers.slice(0, maxBuffers),
    ];
    const [inputs = [], outputs = []] = [false, true].map((side) =>
      reported
        .filter(({ isOutput }) => isOutput === side)
        .map(({ isOutput: _, ...buffer }) =>
          newBuffer({
            ...buffer,
            id: toolsId(side ? 'output' : 'input', incarnation, name, buffer.name),
            machine,
          }),
        ),
    );
    const subscriptions = consumes.map((queue) => {
      const filter = this.#topology
        .bindingsOf(queue)
        .map(({ exchange, routingKey }) => `${exchange}/${routingKey}`)
        .join(', ');
      return newSubscription({
        id: toolsId('subscription', name, queue),
        queue,
        filter: filter || null,
        consumer: componentId(name),
      });
    });
    const ids = (elements: readonly ModelElement[]): string[] => elements.map(({ id }) => id);
    return {
      elements: [
        newMachine({
          id: machine,
          name: instance,
          host,
          pid,
          component: name,
          incarnation,
          adapter,
          queues: consumes,
        }),
        ...states,
        ...inputs,
        ...outputs,
        ...subscriptions,
      ],
      share: {
        machines: [machine],
        states: ids(states),
        inputBuffers: ids(inputs),
        outputBuffers: ids(outputs),
        subscriptions: ids(subscriptions),
      },
    };
  }
}

function epaOf(name: string, { shares, dependsOn, hasAdapter }: Component): EPA {
  const all = (key: keyof InstanceElements): string[] => [
    ...new Set([...shares.values()].flatMap((share) => share[key] as string[])),
  ];
  return newEPA({
    id: componentId(name),
    name,
    hasAdapter,
    dependsOn: [...dependsOn],
    machines: all('machines'),
    states: all('states'),
    inputBuffers: all('inputBuffers'),
    outputBuffers: all('outputBuffers'),
    subscriptions: all('subscriptions'),
  });
}
