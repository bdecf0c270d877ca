import type { Primitive } from '../schemas/model/descriptor.js';

const ecoreTypes: [RegExp, Primitive][] = [
  [
    /^(EString|EChar(acterObject)?|EBig(Decimal|Integer)|(java\.lang\.)?String|ID|IDREF|AnyURI|Token|NCName)$/,
    'string',
  ],
  [/^(E?Boolean(Object)?|boolean|java\.lang\.Boolean)$/, 'boolean'],
  [/^(E?(Int|Short|Byte)(Object)?|EIntegerObject|int|short|byte|java\.lang\.(Integer|Short|Byte))$/, 'int'],
  [/^(E?Long(Object)?|long|java\.lang\.Long)$/, 'long'],
  [/^(E?Float(Object)?|float|java\.lang\.Float)$/, 'float'],
  [/^(E?Double(Object)?|double|java\.lang\.Double)$/, 'double'],
  [/^(EByteArray|Base64Binary|byte\[\])$/, 'bytes'],
  [/^(EDate|java\.util\.Date)$/, 'timestamp'],
];

/** Our primitive type for the name of an Ecore data type, an XML Schema type or a Java class, if we have one. */
export const primitiveFor = (name: string): Primitive | undefined =>
  ecoreTypes.find(([pattern]) => pattern.test(name))?.[1];

/**
 * Parses an Ecore default value. Returns undefined if it is not valid, or if the type is one whose defaults we
 * don't import.
 */
export function defaultFor(type: string, literal: string): unknown {
  if (type === 'boolean') return literal === 'true' || (literal === 'false' ? false : undefined);
  if (['int', 'long', 'float', 'double'].includes(type))
    return Number.isFinite(Number(literal)) && Math.abs(Number(literal)) < 2 ** 53
      ? Number(literal)
      : undefined;
  return ['bytes', 'timestamp', 'json'].includes(type) ? undefined : literal;
}
