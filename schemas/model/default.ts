import type { ElementClass } from './element-class.js';
import { descriptor } from './generated/descriptor.js';
import { Metamodel } from './metamodel.js';

export const defaultMetamodel = new Metamodel(descriptor);

/** Only the Tool makes elements with such ids. */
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

/** The class that the Tool's element with this id has, or will have. */
export const classOfToolsId = (id: string): ElementClass | undefined =>
  defaultMetamodel.classes.get(classesByKind.get(/^@(\w+)\//.exec(id)?.[1] ?? '') ?? '');

const part = (text: string): string => text.replace(/[%/]/g, encodeURIComponent);

/** Such as `@component/billing`. */
export const toolsId = (kind: string, ...names: string[]): string =>
  `@${[kind, ...names].map(part).join('/')}`;
