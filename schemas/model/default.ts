import type { ElementClass } from './element-class.js';
import { descriptor } from './generated/descriptor.js';
import { Metamodel } from './metamodel.js';

export const defaultMetamodel = new Metamodel(descriptor);

/** Whether an element's id is reserved for the Tool, which creates such elements from heartbeats and observations. */
export const isToolsId = (id: string): boolean => id.startsWith('@');

/** Whether the id is that of an element which the Tool makes of lifecycles. */
export const isLifecycleId = (id: string): boolean =>
  /^@(lifecycle|correlation|outcome|event|property)\//.test(id);

/** A subscription that names this in place of a class gets every publish and delivery, as a `SimpleEvent`. */
export const everyEvent = '@event';

const classesByKind = new Map(
  Object.entries({
    component: 'EPA',
    instance: 'Machine',
    state: 'State',
    input: 'Buffer',
    output: 'Buffer',
    subscription: 'Subscription',
    channel: 'Channel',
    violation: 'Violation',
    lifecycle: 'ProcessInstance',
    correlation: 'Correlation',
    outcome: 'ComplexEvent',
    event: 'SimpleEvent',
    property: 'Property',
    type: 'Type',
  }),
);

/**
 * The class of the element with this reserved id. It follows from the id alone, so the element need not exist yet.
 */
export const classOfToolsId = (id: string): ElementClass | undefined =>
  defaultMetamodel.classes.get(classesByKind.get(/^@(\w+)\//.exec(id)?.[1] ?? '') ?? '');

const part = (text: string): string => text.replace(/[%/]/g, encodeURIComponent);

/** Builds the id of an element that the Tool creates, such as `@component/billing`. */
export const toolsId = (kind: string, ...names: string[]): string =>
  `@${[kind, ...names].map(part).join('/')}`;
