import type { TracedLifecycle } from '../../../ledger/trace/lifecycle-view.js';
import { toolsId } from '../../../schemas/model/default.js';
import {
  type ModelElement,
  newComplexEvent,
  newCorrelation,
  newProcessInstance,
  newProperty,
  newSimpleEvent,
  newType,
  type SimpleEvent,
} from '../../../schemas/model/generated/model.js';

/** An element lists no more steps than this. The Tool's HTTP API has them all. */
const maxSteps = 30;

const componentId = (name: string | null | undefined): string | null =>
  name ? toolsId('component', name) : null;

export interface StepOfEvent {
  key: string;
  id: string;
  type: 'publish' | 'delivery' | 'call';
  timeMs: number;
  /** The component that published it, if that is known. */
  from: string | undefined;
  /** The component that it was delivered to. A publish has none. */
  to: string | undefined;
}

export const simpleEventOf = ({ key, id, type, timeMs, from, to }: StepOfEvent): SimpleEvent =>
  newSimpleEvent({
    id: toolsId('event', key, id),
    time: Math.round(timeMs),
    source: componentId(from),
    destination: componentId(to),
    type: toolsId('type', type),
  });

/** The ids of a lifecycle's elements, apart from those of its steps. */
export const idsOf = (key: string): string[] => [
  ...['lifecycle', 'correlation', 'outcome'].map((kind) => toolsId(kind, key)),
  ...['outcome', 'trace'].map((name) => toolsId('property', key, name)),
];

/**
 * A lifecycle in the classes of the default metamodel. It is a `ProcessInstance`, and each step is a `SimpleEvent`. A
 * `Correlation` says what ties the steps together. What became of it is a `ComplexEvent` of those steps, from one end of
 * the hop to the other, whose two `Property` elements hold the outcome and the trace.
 */
export function elementsOf(
  traced: TracedLifecycle,
  startMs: number,
  keyExpression: string | null,
): ModelElement[] {
  const { steps: all, neverHappened, unmet, ...view } = traced;
  const { key, outcome } = view;
  const steps = all.slice(0, maxSteps);
  const componentOf = new Map(all.map(({ id, component }) => [id, component]));
  const events = steps.map(({ id, type, component, atMs, causes: [cause = ''] }) => {
    const [from, to] = type === 'delivery' ? [componentOf.get(cause), component] : [component, undefined];
    return simpleEventOf({ key, id, type, timeMs: startMs + atMs, from, to });
  });
  const members = events.map(({ id }) => id);
  const properties = Object.entries({
    trace: { key, startMs, steps, neverHappened, unmet },
    outcome: view,
  }).map(([name, value]) => newProperty({ id: toolsId('property', key, name), name, value }));
  const result = newComplexEvent({
    id: toolsId('outcome', key),
    time: Math.round(startMs + (all.at(-1)?.atMs ?? 0)),
    source: componentId(view.from),
    destination: componentId(view.to),
    type: toolsId('type', outcome),
    members,
    properties: properties.map(({ id }) => id),
  });
  // A `ComplexEvent` must have members, and the steps of a very large lifecycle are not kept.
  const results = members.length > 0 ? [result] : [];
  const condition = `${keyExpression ?? 'key'} == ${JSON.stringify(key)}`;
  return [
    ...[outcome, ...steps.map(({ type }) => type)].map((name) =>
      newType({ id: toolsId('type', name), name }),
    ),
    ...events,
    ...properties,
    ...results,
    newCorrelation({ id: toolsId('correlation', key), condition, events: members }),
    newProcessInstance({
      id: toolsId('lifecycle', key),
      events: [...members, ...results.map(({ id }) => id)],
    }),
  ];
}
