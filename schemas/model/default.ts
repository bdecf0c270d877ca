import type { ElementClass } from './element-class.js';
import { descriptor } from './generated/descriptor.js';
import { Metamodel } from './metamodel.js';

export const defaultMetamodel = new Metamodel(descriptor);

/** Whether an element's id is reserved for the Tool, which creates such elements from heartbeats and observations. */
export const isToolsId = (id: string): boolean => id.startsWith('@');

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
