import { unescape } from 'node:querystring';
import { InputError } from '../base/errors.js';
import { type Bounds, type Descriptor, type Feature, rootClass } from '../schemas/model/descriptor.js';
import { plain, quoted } from '../base/text.js';
import type { Draft, DraftClass, FindBase, Placed } from './draft.js';
import { defaultFor, primitiveFor } from './ecore-types.js';
import { readXml, type XmlNode } from './xml.js';

/** For each XML element, the attributes and children that we read. Any other one is left out, with a warning. */
const understood: Partial<Record<string, string[]>> = {
  EPackage: ['name', 'version', 'nsURI', 'nsPrefix', 'schemaLocation', 'eClassifiers', 'eSubpackages'],
  eClassifiers: [
    'type',
    'name',
    'abstract',
    'interface',
    'eSuperTypes',
    'eGenericSuperTypes',
    'eStructuralFeatures',
    'eLiterals',
    'instanceClassName',
  ],
  eStructuralFeatures: [
    'type',
    'name',
    'eType',
    'eGenericType',
    'lowerBound',
    'upperBound',
    'containment',
    'eOpposite',
    'defaultValueLiteral',
  ],
  eLiterals: ['name'],
  eGenericType: ['eClassifier'],
  eGenericSuperTypes: ['eClassifier'],
};

const childrenOf = (node: XmlNode, tag: string): XmlNode[] =>
  node.children.filter((child) => child.tag === tag);
const nameOf = (node: XmlNode): string => node.attributes.name ?? '';
const isA = (node: XmlNode, type: string): boolean => node.attributes.type?.replace(/.*:/, '') === type;
const isDocumentation = ({ tag, attributes }: XmlNode): boolean =>
  tag === 'details' && attributes.key === 'documentation';
const descriptionOf = (node: XmlNode): string | undefined =>
  childrenOf(node, 'eAnnotations')
    .flatMap(({ children }) => children)
    .find(isDocumentation)?.attributes.value;

/**
 * Splits an Ecore list of references, such as `#//A #//B`. A reference into another document is preceded by a type
 * such as `ecore:EClass`, which is dropped.
 */
const referencesIn = (list = ''): string[] =>
  list.split(/\s+/).filter((word) => word.includes('#') || word.startsWith('/'));

function boundsOf({ attributes: { lowerBound = '0', upperBound = '1' } }: XmlNode): Bounds {
  return { lower: Number(lowerBound), upper: Number(upperBound) < 0 ? null : Number(upperBound) };
}

/**
 * Builds a draft from an Ecore package. Whatever our metamodels can't express is left out, with a warning in the
 * draft.
 */
class EcoreReader {
  readonly draft: Draft;
  readonly #findBase: FindBase;
  readonly #file: string;
  /**
   * The package's classes, enumerations and data types, by their path through subpackages, such as `people/Writer`.
   */
  readonly #classifiers = new Map<string, { node: XmlNode; name: string }>();
  readonly #bases = new Map<string, Descriptor | string>();
  readonly #root: XmlNode;

  constructor(root: XmlNode, path: string, version: number, findBase: FindBase) {
    const name = nameOf(root)
      .replace(/[^\w-]/g, '_')
      .replace(/^(?![a-z])/i, 'm');
    this.draft = {
      name,
      version,
      description: descriptionOf(root),
      at: root.at,
      bases: [],
      classes: [],
      enums: [],
      associations: [],
      warnings: [],
    };
    this.#findBase = findBase;
    this.#file = path.replace(/.*[/\\]/, '');
    this.#root = root;
    if (name !== nameOf(root)) this.#warn(root, `The package is called ${name}.`);
    this.#index(root, '');
    this.#warnOfUnsupported(root, name);
    for (const { node, name: own } of this.#classifiers.values()) {
      if (isA(node, 'EClass')) this.draft.classes.push(this.#classOf(node, own));
      else if (isA(node, 'EEnum'))
        this.draft.enums.push({
          name: own,
          at: node.at,
          description: descriptionOf(node),
          literals: childrenOf(node, 'eLiterals').map(nameOf),
        });
      else
        this.#warn(
          node,
          `The data type ${own} is not kept. Attributes of it are ${primitiveFor(node.attributes.instanceClassName ?? '') ?? 'json'}.`,
        );
    }
  }

  #warn({ at }: XmlNode, message: string): void {
    this.draft.warnings.push(`${at}: ${plain(message)}`);
  }

  #index(node: XmlNode, prefix: string): void {
    for (const classifier of childrenOf(node, 'eClassifiers')) {
      const path = prefix + nameOf(classifier);
      const isTaken =
        prefix !== '' && [...this.#classifiers.values()].some(({ name }) => name === nameOf(classifier));
      if (this.#classifiers.has(path))
        throw new InputError(`${classifier.at}: The name ${quoted(nameOf(classifier))} is used twice.`);
      this.#classifiers.set(path, {
        node: classifier,
        name: isTaken ? path.replaceAll('/', '.') : nameOf(classifier),
      });
    }
    for (const inner of childrenOf(node, 'eSubpackages')) {
      this.#warn(inner, `The subpackage ${nameOf(inner)} is merged into its package.`);
      this.#index(inner, `${prefix}${nameOf(inner)}/`);
    }
  }

  #warnOfUnsupported(node: XmlNode, label: string): void {
    const known = understood[node.tag === 'eSubpackages' ? 'EPackage' : node.tag] ?? [];
    const left = [
      ...Object.keys(node.attributes).filter((name) => !known.includes(name)),
      ...node.children.flatMap((child) => {
        if (
          known.includes(child.tag) ||
          (child.tag === 'eAnnotations' && child.children.length > 0 && child.children.every(isDocumentation))
        )
          return [];
        return [[child.tag, child.attributes.name ?? child.attributes.source].filter(Boolean).join(' ')];
      }),
    ];
    if (left.length > 0)
      this.#warn(node, `${label}: not supported, and left out: ${[...new Set(left)].join(', ')}.`);
    for (const child of node.children.filter(({ tag }) => known.includes(tag)))
      this.#warnOfUnsupported(
        child,
        node.tag === 'EPackage' ? nameOf(child) : [label, nameOf(child)].filter(Boolean).join('.'),
      );
  }

  /** The path that a reference points to, or undefined if it points into another document. */
  #localPath(reference: string): string | undefined {
    const [document = '', fragment = document] = reference.includes('#')
      ? reference.split('#')
      : ['', reference];
    const isLocal = ['', this.#file, this.#root.attributes.nsURI].includes(document);
    return isLocal
      ? fragment
          .replace(/^\/0?\//, '')
          .split('/')
          .map((part) => unescape(part))
          .join('/')
      : undefined;
  }

  /**
   * The name of the class, enumeration or primitive type that a reference points to. If we have no such type, it
   * adds a warning and returns undefined.
   */
  #typeNamed(reference: string, node: XmlNode): string | undefined {
    const last = reference.replace(/.*\//, '');
    const path = this.#localPath(reference);
    if (path !== undefined) {
      const found = this.#classifiers.get(path);
      if (!found || !isA(found.node, 'EDataType')) return found?.name ?? last;
      return primitiveFor(found.node.attributes.instanceClassName ?? '') ?? 'json';
    }
    const [document = ''] = reference.split('#');
    if (/eclipse\.org\/emf\/|Ecore\.ecore$/.test(document)) {
      const type = last === 'EObject' ? rootClass : primitiveFor(last);
      if (type === undefined)
        this.#warn(node, `${nameOf(node)}: the type ${last} is not supported, so any value is taken.`);
      return type;
    }
    let base = this.#bases.get(document);
    if (base === undefined) {
      this.#bases.set(document, (base = this.#findBase(unescape(document))));
      if (typeof base !== 'string') this.draft.bases.push({ descriptor: base, at: node.at });
    }
    if (typeof base !== 'string' && [...base.classes, ...base.enums].some(({ name }) => name === last))
      return last;
    this.#warn(
      node,
      `${nameOf(node)}: the type ${last} of ${document} is left out.${typeof base === 'string' ? ` ${base}` : ''}`,
    );
    return undefined;
  }

  #classOf(node: XmlNode, name: string): Placed<DraftClass> {
    const { abstract, interface: isInterface, eSuperTypes } = node.attributes;
    const generic = childrenOf(node, 'eGenericSuperTypes').map(({ attributes }) => attributes.eClassifier);
    const supertypes = [eSuperTypes, ...generic]
      .flatMap((list) => referencesIn(list))
      .flatMap((reference) => this.#typeNamed(reference, node) ?? []);
    return {
      name,
      at: node.at,
      description: descriptionOf(node),
      kind: isInterface === 'true' ? 'interface' : abstract === 'true' ? 'abstract' : 'class',
      supertypes: [...new Set(supertypes)].map((each) => ({ name: each, at: node.at })),
      features: childrenOf(node, 'eStructuralFeatures').map((feature) => this.#featureOf(feature)),
      constraints: [],
    };
  }

  #featureOf(node: XmlNode): Placed<Feature> {
    const {
      eType = childrenOf(node, 'eGenericType')[0]?.attributes.eClassifier,
      containment,
      eOpposite,
      defaultValueLiteral,
    } = node.attributes;
    const kind = isA(node, 'EAttribute') ? 'attribute' : containment === 'true' ? 'containment' : 'reference';
    const [reference] = referencesIn(eType);
    if (reference === undefined)
      this.#warn(node, `${nameOf(node)} has no plain type, so any value is taken.`);
    const type =
      (reference && this.#typeNamed(reference, node)) ?? (kind === 'attribute' ? 'json' : rootClass);
    const feature: Placed<Feature> = {
      name: this.#featureName(node, type),
      kind,
      type,
      ...boundsOf(node),
      at: node.at,
      description: descriptionOf(node),
    };
    if (feature.name !== nameOf(node))
      this.#warn(node, `${nameOf(node)} is called ${feature.name}, since every element has that already.`);

    if (defaultValueLiteral !== undefined) {
      const literals = this.#classifiers.get(this.#localPath(reference ?? '') ?? '')?.node.children ?? [];
      const literal = literals.find(({ attributes }) => attributes.literal === defaultValueLiteral);
      feature.default =
        feature.upper === 1 ? defaultFor(type, literal ? nameOf(literal) : defaultValueLiteral) : undefined;
      if (feature.default === undefined) this.#warn(node, `The default of ${nameOf(node)} is left out.`);
    }
    const [other] = referencesIn(eOpposite);
    if (other === undefined) return feature;
    const [, owner = '', role] = /^(.*)\/([^/]*)$/.exec(this.#localPath(other) ?? '') ?? [];
    const opposite = this.#classifiers
      .get(owner)
      ?.node.children.find((child) => child.tag === 'eStructuralFeatures' && nameOf(child) === role);
    if (opposite)
      feature.opposite = { name: this.#featureName(opposite, ''), ...boundsOf(opposite), navigable: true };
    else this.#warn(node, `The opposite of ${nameOf(node)} is not in this file, and is left out.`);
    return feature;
  }

  #featureName(node: XmlNode, type: string): string {
    const isTheId = type === 'string' && boundsOf(node).upper === 1;
    return (nameOf(node) === 'id' && !isTheId) || nameOf(node) === '$class'
      ? `${nameOf(node)}_`
      : nameOf(node);
  }
}

/**
 * Reads an Ecore file, the format of the Eclipse Modeling Framework. Ecore has no version numbers, so the caller
 * gives one.
 */
export function readEcore(source: string, path: string, findBase: FindBase, version = 1): Draft {
  const roots = readXml(source, path).flatMap((node) => (node.tag === 'XMI' ? node.children : [node]));
  const [root, second] = roots;
  if (root?.tag !== 'EPackage')
    throw new InputError(`${root?.at ?? path}: An Ecore file starts with an EPackage.`);
  if (second) throw new InputError(`${second.at}: Save each top-level package in a file of its own.`);
  return new EcoreReader(root, path, version, findBase).draft;
}
