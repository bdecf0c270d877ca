import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { breaksIn } from '../../../codegen/compatibility.js';
import { type ReadMetamodel, readMetamodel } from '../../../codegen/read.js';
import { defaultMetamodel } from '../../../schemas/model/default.js';
import { byName, labelOf, parseLabel } from '../../../schemas/model/descriptor.js';
import {
  type Element,
  type ElementClass,
  Refusal,
  type Slot,
  unstated,
} from '../../../schemas/model/element-class.js';
import { Metamodel } from '../../../schemas/model/metamodel.js';
import { byText, closure } from '../../../base/sets.js';
import { nearest, quoted } from '../../../base/text.js';
import { ClassConstraint, classConstraintProblem } from '../elements/class-constraint.js';
import type { Stored } from '../elements/stored.js';
import type { Kept, MetamodelFolder } from './folder.js';

export interface Version {
  metamodel: Metamodel;
  source: string;
}

interface Current {
  constraints: ClassConstraint[];
  /** Features that the class was written without. */
  added: Slot[];
}

/** It can't be done as things stand. */
export class Conflict extends Error {
  readonly details: string[];

  constructor(message: string, details: string[] = []) {
    super(message);
    this.details = details;
  }
}

const defaultSource = readFileSync(
  new URL('../../../../schemas/model/default.yaml', import.meta.url),
  'utf8',
);
const maxVersions = 1000;

const declares = (label: string, { descriptor }: Metamodel): boolean =>
  [...descriptor.classes, ...descriptor.enums].some(({ from }) => from === label);

/** The Tool's metamodels, by name and version. A version never changes. */
export class Metamodels {
  readonly listeners = new Set<() => void>();
  readonly #folder: Pick<MetamodelFolder, 'readAll' | 'write' | 'remove'> | undefined;
  readonly #versions = new Map<string, Version>([
    [defaultMetamodel.label, { metamodel: defaultMetamodel, source: defaultSource }],
  ]);
  /** By qualified name. */
  #newest = new Map<string, ElementClass>();
  #current = new WeakMap<ElementClass, Current>();

  /** With no folder, they last as long as the process. */
  constructor(folder?: Pick<MetamodelFolder, 'readAll' | 'write' | 'remove'>) {
    this.#folder = folder;
    for (const { source, descriptor } of folder?.readAll() ?? []) {
      const metamodel = new Metamodel(descriptor);
      this.#versions.set(metamodel.label, { metamodel, source });
    }
    this.#changed();
  }

  /** By name, and then by version. */
  get all(): Version[] {
    return [...this.#versions.values()].sort(
      ({ metamodel: { descriptor: a } }, { metamodel: { descriptor: b } }) =>
        byText(a.name, b.name) || a.version - b.version,
    );
  }

  versionsOf(name: string): Version[] {
    return this.all.filter(({ metamodel }) => metamodel.descriptor.name.toLowerCase() === name.toLowerCase());
  }

  /** `name@version`, or a name alone for its newest. */
  find(label: string): Version | undefined {
    return this.#versions.get(label) ?? (label.includes('@') ? undefined : this.versionsOf(label).at(-1));
  }

  /** Throws a Refusal unless it is here, and the same as the sender's. */
  named(label: string, fingerprint = ''): Metamodel {
    const metamodel = this.find(label)?.metamodel;
    if (!metamodel)
      throw new Refusal(
        `The Tool has no metamodel ${quoted(label)}. Register it first.${nearest(label.slice(0, 100), [...this.#versions.keys()])}`,
      );
    if (fingerprint !== '' && fingerprint !== metamodel.fingerprint)
      throw new Refusal(
        `Your ${label} differs from the Tool's. Register it as a new version, or take the Tool's package.`,
      );
    return metamodel;
  }

  /** What the newest versions of a class, and of all above it, say. */
  current(type: ElementClass): Current {
    let current = this.#current.get(type);
    if (!current) {
      const newest = [
        ...closure([type.qualified], (name) => this.#newest.get(name)?.lineage ?? type.lineage),
      ].flatMap((name) => this.#newest.get(name) ?? []);
      const slots = byName([...newest.flatMap((each) => each.slots), ...type.slots]);
      const constraints = newest
        .flatMap((each) => each.constraints)
        .map((stated) => new ClassConstraint(stated, [...slots.keys()]));
      this.#current.set(
        type,
        (current = { constraints, added: [...slots.values()].filter((slot) => !type.slots.includes(slot)) }),
      );
    }
    return current;
  }

  /** As it was written, with the defaults of the features that have been added since. */
  read({ type, payload }: Stored, values: Element = type.decode(payload)): Element {
    const { added } = this.current(type);
    return added.length > 0
      ? { ...values, ...Object.fromEntries(added.map((slot) => [slot.name, unstated(slot)])) }
      : values;
  }

  /** A base is one that is stored, even where the source names a file. Throws an InputError. */
  parse(source: string, path: string, version?: number): ReadMetamodel {
    const findBase = (reference: string) => {
      const label = reference.replace(/.*[/\\]/, '').replace(/\.(ya?ml|json|ecore)$/, '');
      return (
        this.find(label)?.metamodel.descriptor ??
        `The Tool has no metamodel ${quoted(label)}. Register that first.`
      );
    };
    const read = readMetamodel(source, path, { findBase, checkConstraint: classConstraintProblem, version });
    if (read.descriptor.version !== (version ?? read.descriptor.version))
      throw new Refusal('The file states its own version.');
    return read;
  }

  /** `breaks`: it could not read what a stored version wrote. `oldReaders`: the last version could not read what it writes. */
  compatibilityOf(metamodel: Metamodel): { breaks: string[]; oldReaders: string[] } {
    const older = this.versionsOf(metamodel.descriptor.name)
      .map((each) => each.metamodel)
      .filter(({ descriptor }) => descriptor.version < metamodel.descriptor.version);
    return {
      breaks: older.flatMap((each) => breaksIn(metamodel, each)),
      oldReaders: older.slice(-1).flatMap((each) => breaksIn(each, metamodel)),
    };
  }

  /** Returns whether it was new. Throws a Conflict. With `isTrial`, nothing is stored. */
  add({ source, descriptor }: Kept, { force = false, isTrial = false } = {}): boolean {
    const metamodel = new Metamodel(descriptor);
    if (isDeepStrictEqual(this.#versions.get(metamodel.label)?.metamodel.descriptor, descriptor))
      return false;
    const last = this.versionsOf(descriptor.name).at(-1)?.metamodel;
    if (last === defaultMetamodel)
      throw new Conflict(`${last.descriptor.name} is the default metamodel. Extend it under another name.`);
    if (last && last.descriptor.name !== descriptor.name)
      throw new Conflict(`The name differs from ${last.descriptor.name} only in case.`);
    if (last && last.descriptor.version >= descriptor.version)
      throw new Conflict(
        `${last.label} is stored, and a version never changes. Give this one version ${last.descriptor.version + 1}.`,
      );
    if (this.#versions.size >= maxVersions)
      throw new Conflict(`The Tool holds at most ${maxVersions} versions of metamodels.`);
    const { breaks } = this.compatibilityOf(metamodel);
    if (breaks.length > 0 && !force)
      throw new Conflict(
        `${metamodel.label} could not read what earlier versions wrote. To store it anyway, give force=true.`,
        breaks,
      );
    if (isTrial) return true;
    this.#folder?.write({ source, descriptor });
    this.#versions.set(metamodel.label, { metamodel, source });
    this.#changed();
    return true;
  }

  /** All but the default. */
  get kept(): Kept[] {
    return this.all.flatMap(({ source, metamodel }) =>
      metamodel === defaultMetamodel ? [] : [{ source, descriptor: metamodel.descriptor }],
    );
  }

  /** Follows a Tool that had `before` and then `after`. Versions that it never had stay. */
  follow(before: readonly Kept[], after: readonly Kept[]): void {
    const labels = new Set(after.map(({ descriptor }) => labelOf(descriptor)));
    for (const { descriptor } of before)
      if (!labels.has(labelOf(descriptor)) && this.#versions.delete(labelOf(descriptor)))
        this.#folder?.remove(descriptor);
    for (const { source, descriptor } of after) {
      const metamodel = new Metamodel(descriptor);
      if (this.#versions.get(metamodel.label)?.source === source) continue;
      this.#folder?.write({ source, descriptor });
      this.#versions.set(metamodel.label, { metamodel, source });
    }
    this.#changed();
  }

  /** All or none. Throws a Conflict if another extends one, or if there are elements of it. */
  remove(versions: readonly Version[], inUse: readonly ElementClass[]): void {
    for (const { metamodel } of versions) {
      const { label } = metamodel;
      if (metamodel === defaultMetamodel) throw new Conflict('The default metamodel cannot be removed.');
      const users = [
        ...this.all
          .filter((other) => !versions.includes(other) && declares(label, other.metamodel))
          .map((other) => `${other.metamodel.label} extends it.`),
        ...new Set(
          inUse.filter(({ from }) => from === label).map(({ name }) => `There are elements of ${name}.`),
        ),
      ];
      if (users.length > 0) throw new Conflict(`${label} is in use.`, users);
    }
    for (const { metamodel } of versions) {
      this.#folder?.remove(metamodel.descriptor);
      this.#versions.delete(metamodel.label);
    }
    this.#changed();
  }

  #changed(): void {
    const own = this.all.flatMap(({ metamodel }) =>
      [...metamodel.classes.values()].filter(
        ({ from }) => parseLabel(from).name === metamodel.descriptor.name,
      ),
    );
    this.#newest = new Map(own.map((type) => [type.qualified, type]));
    this.#current = new WeakMap();
    for (const listen of this.listeners) listen();
  }
}
