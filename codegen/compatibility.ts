import avro from 'avsc';
import { isMany, multiplicity } from '../schemas/model/descriptor.js';
import { avroField, type ElementClass, type Slot } from '../schemas/model/element-class.js';
import type { Metamodel } from '../schemas/model/metamodel.js';

function canRead(reader: Slot, writer: Slot): boolean {
  const [own, written] = [reader, writer].map((slot) =>
    avro.Type.forSchema(avroField(slot).type as avro.Schema),
  ) as [avro.Type, avro.Type];
  try {
    return Boolean(own.createResolver(written));
  } catch {
    return false;
  }
}

function described(slot: Slot): string {
  if (!isMany(slot)) return `${slot.lower > 0 ? 'a required' : 'an optional'} ${slot.type}`;
  const isBounded = slot.lower > 0 || Number.isFinite(slot.upper);
  return `a list of ${slot.type}${isBounded ? ` with ${multiplicity(slot)} entries` : ''}`;
}

const symbolsOf = ({ codec }: Slot): string[] => (codec.avro as { symbols?: string[] }).symbols ?? [];

/** Says why the reader's feature can't take every value of the writer's, or returns undefined if it can. */
function slotProblem(reader: Slot, writer: Slot | undefined, writers: Metamodel): string | undefined {
  if (!writer)
    return 'default' in avroField(reader) ? undefined : `has no default, and ${writers.label} lacks it`;
  const lost = symbolsOf(writer).filter((symbol) => !symbolsOf(reader).includes(symbol));
  if (reader.type === writer.type && lost.length > 0)
    return `lacks the literal ${lost.join(', ')} of ${writer.type}`;
  // Avro's check is not enough. To Avro, an id and a JSON value are both just strings, and it knows neither a
  // feature's bounds nor the class that an id refers to.
  const meaning = ({ kind, type }: Slot): string =>
    kind !== 'attribute' ? 'id' : ['json', 'timestamp'].includes(type) ? type : '';
  const isNarrower =
    reader.lower > writer.lower ||
    (reader.upper ?? Infinity) < (writer.upper ?? Infinity) ||
    isMany(reader) !== isMany(writer);
  const isOtherTarget = reader.target !== '' && !writers.classes.get(writer.type)?.lineage.has(reader.target);
  const fits =
    canRead(reader, writer) && meaning(reader) === meaning(writer) && !isNarrower && !isOtherTarget;
  return fits ? undefined : `is ${described(reader)}, but in ${writers.label} it is ${described(writer)}`;
}

function classProblems(reader: ElementClass | undefined, writer: ElementClass, writers: Metamodel): string[] {
  if (!reader?.isConcrete)
    return [`${writer.name} of ${writers.label} ${reader ? 'has become abstract' : 'is missing'}`];
  const lost = [...writer.lineage].filter((name) => !reader.lineage.has(name));
  return [
    ...lost.map((name) => `${reader.name} does not inherit from ${name}, as it does in ${writers.label}`),
    ...reader.slots.flatMap((slot) => {
      const problem = slotProblem(
        slot,
        writer.slots.find(({ name }) => name === slot.name),
        writers,
      );
      return problem ? [`${reader.name}.${slot.name} ${problem}`] : [];
    }),
  ];
}

/**
 * Lists the reasons why a program that uses the metamodel `readers` could not read every element written with
 * `writers`. It applies Avro's rules for schema resolution, and also checks bounds, supertypes and the targets of
 * references.
 */
export const breaksIn = (readers: Metamodel, writers: Metamodel): string[] =>
  writers.concrete
    .flatMap((writer) => classProblems(readers.classes.get(writer.name), writer, writers))
    .map((problem) => `In ${readers.label}, ${problem}.`);
