import type { Bounds, Descriptor, Feature, ModelClass, ModelEnum } from '../schemas/model/descriptor.js';

/** Something that a metamodel's file states, with its `file:line` in `at` for error messages. */
export type Placed<Thing> = Thing & { at: string };

export interface DraftClass extends Omit<ModelClass, 'from' | 'features' | 'supertypes' | 'constraints'> {
  supertypes: Placed<{ name: string; mustBe?: 'interface' }>[];
  features: Placed<Feature>[];
  constraints: Placed<ModelClass['constraints'][number]>[];
}

export interface Role extends Bounds {
  name: string;
  class: string;
  navigable: boolean;
  contained: boolean;
  description?: string | undefined;
}

export interface Association {
  roles: [Placed<Role>, Placed<Role>];
  class: string | undefined;
}

/** A metamodel as its file states it, before it has been checked. */
export interface Draft extends Placed<Pick<Descriptor, 'name' | 'version' | 'description'>> {
  bases: Placed<{ descriptor: Descriptor }>[];
  classes: Placed<DraftClass>[];
  enums: Placed<Omit<ModelEnum, 'from'>>[];
  associations: Placed<Association>[];
  warnings: string[];
}

/** Finds the metamodel that an `extends` names. If it can't, it returns a sentence that says why. */
export type FindBase = (reference: string) => Descriptor | string;
