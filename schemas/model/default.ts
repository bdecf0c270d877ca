import { descriptor } from './generated/descriptor.js';
import { Metamodel } from './metamodel.js';

export const defaultMetamodel = new Metamodel(descriptor);

/** Only the Tool makes elements with such ids. */
export const isToolsId = (id: string): boolean => id.startsWith('@');

const part = (text: string): string => text.replace(/[%/]/g, encodeURIComponent);

/** Such as `@component/billing`. */
export const toolsId = (kind: string, ...names: string[]): string =>
  `@${[kind, ...names].map(part).join('/')}`;
