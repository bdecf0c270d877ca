import { nearest } from '../../text.js';
import { wrongTypes } from './errors.js';
import { environment, patternOf } from './functions.js';
import { childrenOf, constantOf, type Node, pathOf } from './syntax.js';

/** The variables that an expression may read, each with the name of its CEL type. */
export type Variables = Readonly<Record<string, string>>;

const constantTypes = {
  boolValue: 'bool',
  bytesValue: 'bytes',
  doubleValue: 'double',
  durationValue: 'google.protobuf.Duration',
  int64Value: 'int',
  nullValue: 'null_type',
  stringValue: 'string',
  timestampValue: 'google.protobuf.Timestamp',
  uint64Value: 'uint',
} as const;

const typeName =
  /^(bool|bytes|double|int|list|map|null_type|string|type|uint|google\.protobuf\.(Duration|Timestamp))$/;
const numbers = new Set(['int', 'uint', 'double']);

const fits = (type: string, ...wanted: string[]): boolean =>
  type === 'dyn' || wanted.includes('dyn') || wanted.includes(type);

const oneOf = (types: readonly string[]): string => (new Set(types).size === 1 && types[0]) || 'dyn';

/**
 * The result type of a call with arguments of these types, or undefined if no overload takes them. For a method,
 * the first type is that of the value on which it is called.
 */
function resultOf(name: string, isMethod: boolean, types: readonly string[]): string | undefined {
  const [first = 'dyn', second = 'dyn'] = types;
  if (['_&&_', '_||_', '@not_strictly_false'].includes(name))
    return types.every((type) => fits(type, 'bool')) ? 'bool' : undefined;
  if (name === '_?_:_') return fits(first, 'bool') ? oneOf(types.slice(1)) : undefined;
  if (name === '_[_]') return fits(first, 'list', 'map') ? 'dyn' : undefined;
  if (name === '_==_' || name === '_!=_') {
    const canBeEqual =
      fits(first, second) || types.includes('null_type') || (numbers.has(first) && numbers.has(second));
    return canBeEqual ? 'bool' : undefined;
  }
  const forms = environment().funcs.find(name);
  if (!forms) {
    const names = [...environment().funcs].map((each) => each.name).filter((each) => /^[a-z]\w*$/.test(each));
    throw new Error(
      name === 'has'
        ? 'has() takes a field, as in has(body.id)'
        : `Unknown function: ${name}.${nearest(name, names)}`,
    );
  }
  const results = [...forms].flatMap(({ target, arguments: others, result }) => {
    const wanted = target ? [target, ...others] : others;
    const isFit =
      isMethod === Boolean(target) &&
      wanted.length === types.length &&
      wanted.every((each, at) => fits(types[at] ?? '', each.name));
    return isFit ? [result.name] : [];
  });
  return results.length > 0 ? oneOf(results) : undefined;
}

/**
 * Checks an expression's types, which the library doesn't do, and returns the type of its result. That is `dyn` if
 * it depends on the data. It throws on a mistake that would fail for any data, such as `"a" + 1`, so that the user
 * hears of it before a run starts.
 */
export function typeOf(node: Node | undefined, variables: Variables): string {
  if (!node) return 'dyn';
  if (typeName.test(pathOf(node)?.join('.') ?? '')) return 'type';
  const { case: kind, value } = node.exprKind;
  if (kind === 'constExpr') return value.constantKind.case ? constantTypes[value.constantKind.case] : 'dyn';
  if (kind === 'identExpr') {
    if (!Object.hasOwn(variables, value.name)) throw new Error(`Unknown variable: ${value.name}`);
    // The types of a list's items and a map's values are not checked, so `map<string, dyn>` counts as `map`.
    return variables[value.name]?.replace(/<.*/, '') ?? 'dyn';
  }
  if (kind === 'comprehensionExpr') {
    const range = typeOf(value.iterRange, variables);
    if (!fits(range, 'list', 'map')) throw new Error(`It loops over a value of type ${range}`);
    const inner = {
      ...variables,
      [value.iterVar]: 'dyn',
      [value.accuVar]: typeOf(value.accuInit, variables),
    };
    typeOf(value.loopStep, inner);
    return typeOf(value.result, inner);
  }
  const types = childrenOf(node).map((child) => typeOf(child, variables));
  if (kind === 'selectExpr') {
    if (!fits(types[0] ?? '', 'map'))
      throw new Error(`A value of type ${types[0]} has no field ${value.field}`);
    return value.testOnly ? 'bool' : 'dyn';
  }
  if (kind === 'structExpr' && value.messageName) throw new Error(`Unknown type: ${value.messageName}`);
  if (kind !== 'callExpr') return kind === 'listExpr' ? 'list' : 'map';
  const result = resultOf(value.function, value.target !== undefined, types);
  if (result === undefined) throw new Error(wrongTypes(value.function, types));
  const pattern = value.function === 'matches' ? constantOf(value.args.at(-1)) : undefined;
  if (typeof pattern === 'string') patternOf(pattern);
  return result;
}
