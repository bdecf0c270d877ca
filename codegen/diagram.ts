import {
  type Descriptor,
  type Feature,
  labelOf,
  type ModelClass,
  multiplicity,
} from '../schemas/model/descriptor.js';
import { avroName, uniqueNames } from '../schemas/model/names.js';

export interface DiagramBox {
  name: string;
  stereotype: 'abstract' | 'interface' | 'enumeration' | null;
  /**
   * True for a class of a metamodel that this one extends. Such a class is drawn only because an edge leads to it.
   */
  isInherited: boolean;
  lines: string[];
}

export interface DiagramEdge {
  from: string;
  to: string;
  kind: 'extends' | 'implements' | 'reference' | 'containment';
  isTwoWay: boolean;
  label: string;
  fromMultiplicity: string;
  toMultiplicity: string;
}

export interface Diagram {
  boxes: DiagramBox[];
  edges: DiagramEdge[];
}

/**
 * Whether to draw an edge for this feature. A two-way association has a feature at each end but only one edge,
 * which starts at the container or, if there is none, at the end whose name sorts first.
 */
function isDrawn(
  owner: ModelClass,
  { name, kind, type, opposite }: Feature,
  all: readonly ModelClass[],
): boolean {
  if (!opposite?.navigable || kind === 'containment') return true;
  const other = all.find((each) => each.name === type)?.features.find((each) => each.name === opposite.name);
  return other?.kind !== 'containment' && (!other || `${owner.name}.${name}` <= `${type}.${opposite.name}`);
}

export function diagramOf(descriptor: Descriptor): Diagram {
  const { classes, enums } = descriptor;
  const isOwn = ({ from }: { from: string }): boolean => from === labelOf(descriptor);
  const edges = classes.filter(isOwn).flatMap((own): DiagramEdge[] => [
    ...own.supertypes.map((to): DiagramEdge => {
      const isImplemented =
        own.kind !== 'interface' && classes.some(({ name, kind }) => name === to && kind === 'interface');
      return {
        from: own.name,
        to,
        kind: isImplemented ? 'implements' : 'extends',
        isTwoWay: false,
        label: '',
        fromMultiplicity: '',
        toMultiplicity: '',
      };
    }),
    ...own.features.flatMap((feature): DiagramEdge[] => {
      const { name, kind, type, opposite } = feature;
      if (kind === 'attribute' || !isDrawn(own, feature, classes)) return [];
      const label = opposite?.navigable ? `${name} / ${opposite.name}` : name;
      return [
        {
          from: own.name,
          to: type,
          kind,
          isTwoWay: opposite?.navigable ?? false,
          label,
          fromMultiplicity: opposite ? multiplicity(opposite) : '',
          toMultiplicity: multiplicity(feature),
        },
      ];
    }),
  ]);
  const attribute = (feature: Feature): string =>
    `${feature.name}: ${feature.type}${multiplicity(feature) === '1' ? '' : ` [${multiplicity(feature)}]`}`;
  const own: DiagramBox[] = [
    ...classes.filter(isOwn).map(({ name, kind, features }) => ({
      name,
      stereotype: kind === 'class' ? null : kind,
      isInherited: false,
      lines: features.filter((feature) => feature.kind === 'attribute').map(attribute),
    })),
    ...enums.filter(isOwn).map(({ name, literals }) => ({
      name,
      stereotype: 'enumeration' as const,
      isInherited: false,
      lines: literals,
    })),
  ];
  const others = [...new Set(edges.map(({ to }) => to))].filter((to) => !own.some(({ name }) => name === to));
  return {
    boxes: [...own, ...others.map((name) => ({ name, stereotype: null, isInherited: true, lines: [] }))],
    edges,
  };
}

/**
 * Replaces each character that Mermaid could read as syntax with `_`, because Mermaid has no escape that works
 * everywhere.
 */
const withoutSyntax = (text: string): string => text.replace(/[^\p{L}\p{N} _.*/[\]-]/gu, '_');

export function mermaidOf({ boxes, edges }: Diagram): string {
  const keyword =
    /^(class(Def|Diagram)?|click|call(back)?|cssClass|direction|href|link|namespace|note|o|style|acc(Title|Descr)|_(self|parent|top|blank))$/i;
  const idOf = uniqueNames(
    boxes.map(({ name }) => name),
    (name) => avroName(name) + (keyword.test(name) ? '_' : ''),
  );
  const classes = boxes.flatMap(({ name, stereotype, lines }) => {
    const head = `class ${idOf(name)}${idOf(name) === name ? '' : `["${withoutSyntax(name)}"]`}`;
    const body = [
      ...(stereotype ? [`<<${stereotype}>>`] : []),
      ...lines.map((line) => line.split(': ').map(withoutSyntax).join(': ')),
    ];
    return body.length > 0 ? [`${head} {`, ...body.map((line) => `  ${line}`), '}'] : [head];
  });
  const relations = edges.map(({ from, to, kind, isTwoWay, label, fromMultiplicity, toMultiplicity }) => {
    if (kind === 'extends' || kind === 'implements')
      return `${idOf(to)} ${kind === 'extends' ? '<|--' : '<|..'} ${idOf(from)}`;
    const arrow = kind === 'containment' ? '*--' : isTwoWay ? '--' : '-->';
    return `${idOf(from)}${fromMultiplicity && ` "${fromMultiplicity}"`} ${arrow} "${toMultiplicity}" ${idOf(to)} : ${withoutSyntax(label)}`;
  });
  return `classDiagram\n${[...classes, ...relations].map((line) => `  ${line}\n`).join('')}`;
}
