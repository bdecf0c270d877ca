import { createHash } from 'node:crypto';
import { nearest, quoted } from '../../base/text.js';
import { byName, type Descriptor, labelOf, lineageOf } from './descriptor.js';
import { type Element, ElementClass, type ModelElement, Refusal } from './element-class.js';
import { avroTypeName, uniqueNames } from './names.js';

export interface Encoded {
  type: ElementClass;
  id: string;
  payload: Buffer;
}

const maxBatchElements = 100_000;

/**
 * A metamodel that is ready for use: it has an Avro codec for each class of its descriptor. The Tool, the model
 * client and generated code all get their codecs here, so they agree on every payload.
 */
export class Metamodel {
  readonly descriptor: Descriptor;
  readonly label: string;
  readonly classes: ReadonlyMap<string, ElementClass>;
  /**
   * A hash of the classes' Avro schemas. Two copies of a metamodel that would decode a payload differently differ
   * in it.
   */
  readonly fingerprint: string;

  constructor(descriptor: Descriptor) {
    const [classes, enums] = [byName(descriptor.classes), byName(descriptor.enums)];
    const scope = {
      classes,
      enums,
      avroNameOf: uniqueNames([...classes.keys(), ...enums.keys()], avroTypeName),
      lineageOf(name: string) {
        const own = classes.get(name);
        return own ? lineageOf(own, classes) : [];
      },
    };
    this.descriptor = descriptor;
    this.label = labelOf(descriptor);
    this.classes = byName(descriptor.classes.map((own) => new ElementClass(own, scope)));
    const schemas = JSON.stringify(
      this.concrete.map(({ schema }) => schema),
      (key, value: unknown) => (key === 'doc' ? undefined : value),
    );
    this.fingerprint = createHash('sha256').update(schemas).digest('hex').slice(0, 16);
  }

  get concrete(): ElementClass[] {
    return [...this.classes.values()].filter(({ isConcrete }) => isConcrete);
  }

  /** Finds a class that can have elements. Throws a Refusal if there is no such class, or if it is abstract. */
  classNamed(name: string): ElementClass {
    const type = this.classes.get(name);
    if (!type)
      throw new Refusal(
        `${this.label} has no class ${quoted(name)}.${nearest(name.slice(0, 100), [...this.classes.keys()])}`,
      );
    if (!type.isConcrete) throw new Refusal(`${name} is abstract, and has no elements of its own.`);
    return type;
  }

  /**
   * Encodes these elements, and those nested in their containments. In its container's payload, a nested element is
   * replaced by its id. Throws a Refusal if an element doesn't fit its class.
   */
  flatten(roots: readonly ModelElement[]): Encoded[] {
    const all = new Set(roots as Element[]);
    const encoded: Encoded[] = [];
    for (const element of all) {
      if (typeof element?.$class !== 'string') throw new Refusal('An element needs a $class.');
      const type = this.classNamed(element.$class);
      const idOf = (child: unknown): unknown =>
        typeof child === 'object' && child !== null && all.add(child as Element)
          ? ((child as Element).id ?? child)
          : child;
      const contained = type.references
        .filter(({ kind, name }) => kind === 'containment' && Object.hasOwn(element, name))
        .map(({ name }): [string, unknown] => {
          const value = element[name];
          return [name, Array.isArray(value) ? value.map(idOf) : idOf(value)];
        });
      encoded.push({
        type,
        id: element.id,
        payload: type.encode({ ...element, ...Object.fromEntries(contained) }),
      });
      if (all.size > maxBatchElements)
        throw new Refusal(`One mutation can have at most ${maxBatchElements} elements.`);
    }
    return encoded;
  }
}
