import { EventEmitter } from 'node:events';
import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { nowMs } from '../../../base/clock.js';
import { breaksIn } from '../../../codegen/compatibility.js';
import { type ReadMetamodel, readMetamodel } from '../../../codegen/read.js';
import { defaultMetamodel } from '../../../schemas/model/default.js';
import { byName, labelOf, parseLabel } from '../../../schemas/model/descriptor.js';
import {
  type Element,
  type ElementClass,
  Refusal,
  type Slot,
  defaultValueOf,
} from '../../../schemas/model/element-class.js';
import { Metamodel } from '../../../schemas/model/metamodel.js';
import { byText, closure } from '../../../base/sets.js';
import { nearest, quoted } from '../../../base/text.js';
import { ClassConstraint, classConstraintProblem } from '../elements/class-constraint.js';
import type { Stored } from '../elements/stored.js';
import type { StoredMetamodel, MetamodelFolder } from './folder.js';

export interface Version {
  metamodel: Metamodel;
  source: string;
}

/** What the Tool's state holds of the metamodels. */
export interface SavedMetamodels {
  /** All versions but the default metamodel. */
  kept: StoredMetamodel[];
  /**
   * The label of each deleted version, with the time of its deletion. Another Tool may still have that version in its
   * folder, and could not otherwise tell it from one that the state never had. Release 1 did not store this.
   */
  deleted?: [label: string, atMs: number][];
}

interface Current {
  constraints: ClassConstraint[];
  /** Features that newer versions have added to the class. */
  added: Slot[];
}

/** A request that conflicts with the metamodels or elements that the Tool holds. The HTTP API answers it with 409. */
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
const maxDeletions = 10_000;

const declares = (label: string, { descriptor }: Metamodel): boolean =>
  [...descriptor.classes, ...descriptor.enums].some(({ from }) => from === label);

/**
 * The Tool's metamodels, by name and version. A version never changes. It emits `change` when one is added or removed.
 */
export class Metamodels extends EventEmitter<{ change: [] }> {
  readonly #folder: Pick<MetamodelFolder, 'readAll' | 'write' | 'remove'> | undefined;
  readonly #versions = new Map<string, Version>([
    [defaultMetamodel.label, { metamodel: defaultMetamodel, source: defaultSource }],
  ]);
  /** When each version was deleted, oldest first. A version that is stored again leaves this map. */
  readonly #deletedAtMs = new Map<string, number>();
  /** The versions that this process was given on its command line. Each counts as uploaded when the process started. */
  readonly #given = new Map<string, StoredMetamodel & { atMs: number }>();
  /** The newest version of each class, by its qualified name. */
  #newest = new Map<string, ElementClass>();
  #current = new WeakMap<ElementClass, Current>();

  /** With no folder, the metamodels are kept only in memory. */
  constructor(folder?: Pick<MetamodelFolder, 'readAll' | 'write' | 'remove'>) {
    super();
    this.#folder = folder;
    for (const { source, descriptor } of folder?.readAll() ?? []) {
      const metamodel = new Metamodel(descriptor);
      this.#versions.set(metamodel.label, { metamodel, source });
    }
    this.#changed();
  }

  /** All versions, sorted by name and then by version. */
  get all(): Version[] {
    return [...this.#versions.values()].sort(
      ({ metamodel: { descriptor: a } }, { metamodel: { descriptor: b } }) =>
        byText(a.name, b.name) || a.version - b.version,
    );
  }

  versionsOf(name: string): Version[] {
    return this.all.filter(({ metamodel }) => metamodel.descriptor.name.toLowerCase() === name.toLowerCase());
  }

  /** The label is `name@version`, or a name alone for the newest version. */
  find(label: string): Version | undefined {
    return this.#versions.get(label) ?? (label.includes('@') ? undefined : this.versionsOf(label).at(-1));
  }

  /** Throws a Refusal if the Tool lacks the metamodel, or if the sender's fingerprint shows that its copy differs. */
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

  /** The constraints and added features of a class, according to the newest versions of it and of its superclasses. */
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

  /** The element's values as they were written, with defaults for the features that newer versions have added. */
  read({ type, payload }: Stored, values: Element = type.decode(payload)): Element {
    const { added } = this.current(type);
    return added.length > 0
      ? { ...values, ...Object.fromEntries(added.map((slot) => [slot.name, defaultValueOf(slot)])) }
      : values;
  }

  /**
   * Parses a metamodel, or throws an InputError. Its base is looked up among the stored ones, even if it names a file.
   */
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

  /**
   * `breaks` lists why this version could not read what an earlier one wrote. `oldReaders` lists why the previous
   * version could not read what this one writes.
   */
  compatibilityOf(metamodel: Metamodel): { breaks: string[]; oldReaders: string[] } {
    const older = this.versionsOf(metamodel.descriptor.name)
      .map((each) => each.metamodel)
      .filter(({ descriptor }) => descriptor.version < metamodel.descriptor.version);
    return {
      breaks: older.flatMap((each) => breaksIn(metamodel, each)),
      oldReaders: older.slice(-1).flatMap((each) => breaksIn(each, metamodel)),
    };
  }

  /** Adds a version and returns whether it was new, or throws a Conflict. With `isTrial` it only checks. */
  add({ source, descriptor }: StoredMetamodel, { force = false, isTrial = false } = {}): boolean {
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
    this.#keep({ source, descriptor });
    this.#changed();
    return true;
  }

  /** Adds a version from the command line. It outlasts a deletion from before now, which a later replay may show. */
  addGiven({ source, descriptor }: StoredMetamodel): void {
    this.add({ source, descriptor });
    this.#given.set(labelOf(descriptor), { source, descriptor, atMs: nowMs() });
  }

  get saved(): SavedMetamodels {
    const kept = this.all.flatMap(({ source, metamodel }) =>
      metamodel === defaultMetamodel ? [] : [{ source, descriptor: metamodel.descriptor }],
    );
    return { kept, deleted: [...this.#deletedAtMs] };
  }

  /**
   * Begins a replay of the state, and returns the function that takes each of its records of the metamodels. What the
   * state has deleted is removed here too, also from the folder. Versions that it never had are kept.
   */
  follower(): (record: SavedMetamodels & { atMs: number }) => void {
    let before: string[] = [];
    this.#deletedAtMs.clear();
    return ({ kept, deleted = [], atMs }) => {
      const now = new Set(kept.map(({ descriptor }) => labelOf(descriptor)));
      // In a record of release 1, a deletion shows only as a version that the record before it had.
      const gone = new Map([
        ...before.filter((label) => !now.has(label)).map((label) => [label, atMs] as const),
        ...deleted,
      ]);
      for (const [label, deletedAtMs] of gone) {
        const given = this.#given.get(label);
        if (given && given.atMs > deletedAtMs) this.#keep(given);
        else this.#drop(label, deletedAtMs);
      }
      for (const each of kept) this.#keep(each);
      before = [...now];
      this.#changed();
    };
  }

  /**
   * Removes all of these versions or none. Throws a Conflict if another metamodel extends one, or if one has elements.
   */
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
    for (const { metamodel } of versions) this.#drop(metamodel.label, nowMs());
    this.#changed();
  }

  #keep({ source, descriptor }: StoredMetamodel): void {
    const label = labelOf(descriptor);
    if (this.#versions.get(label)?.source === source) return;
    this.#folder?.write({ source, descriptor });
    this.#versions.set(label, { metamodel: new Metamodel(descriptor), source });
    this.#deletedAtMs.delete(label);
  }

  #drop(label: string, atMs: number): void {
    const version = this.#versions.get(label);
    if (version) this.#folder?.remove(version.metamodel.descriptor);
    this.#versions.delete(label);
    this.#deletedAtMs.set(label, atMs);
    const [oldest = label] = this.#deletedAtMs.keys();
    if (this.#deletedAtMs.size > maxDeletions) this.#deletedAtMs.delete(oldest);
  }

  #changed(): void {
    const own = this.all.flatMap(({ metamodel }) =>
      [...metamodel.classes.values()].filter(
        ({ from }) => parseLabel(from).name === metamodel.descriptor.name,
      ),
    );
    this.#newest = new Map(own.map((type) => [type.qualified, type]));
    this.#current = new WeakMap();
    this.emit('change');
  }
}
