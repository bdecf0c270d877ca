import { Document, isCollection, isMap, isNode, isScalar, isSeq, visit } from 'yaml';
import { plain } from '../../base/text.js';
import type { Inference } from './infer/inference.js';

export interface Comment extends Omit<Inference, 'value'> {
  path: readonly (string | number)[];
}

const width = 110;
/** A mapping or a list that is no longer than this, and has no comment inside, is written on one line. */
const maxFlowLength = 130;

/** Breaks a comment into lines. Its text may hold the user's names, and a line break in one must not end the comment. */
const wrapped = (text: string): string =>
  (plain(text).match(new RegExp(`\\S.{0,${width}}(?=\\s|$)|\\S+`, 'g')) ?? [])
    .map((line) => ` ${line}`)
    .join('\n');

/** Writes a value as YAML, with each comment above the key or the item that its path leads to. */
export function commentedYaml(
  value: object,
  comments: readonly Comment[],
  heading: readonly string[],
): string {
  const document = new Document(value, { aliasDuplicateObjects: false });
  document.commentBefore = heading.map(wrapped).join('\n\n');
  const blocks = new Set<unknown>([document.contents]);
  for (const { path, basis, isGuess } of comments) {
    const parents = path.map((_, length) =>
      length === 0 ? document.contents : document.getIn(path.slice(0, length), true),
    );
    const [parent, last] = [parents.at(-1), path.at(-1)];
    const node = isMap(parent)
      ? parent.items.find(({ key }) => isScalar(key) && key.value === last)?.key
      : isSeq(parent) && parent.items[Number(last)];
    if (!isNode(node)) continue;
    node.commentBefore = [node.commentBefore ?? [], wrapped(`${isGuess ? 'A guess. ' : ''}${basis}`)]
      .flat()
      .join('\n');
    for (const each of parents) blocks.add(each);
  }
  visit(document, (_, node, parents) => {
    if (isCollection(node) && !blocks.has(node) && parents.length > 3)
      node.flow = JSON.stringify(node).length <= maxFlowLength;
  });
  if (isMap(document.contents))
    for (const { key } of document.contents.items.slice(1)) if (isNode(key)) key.spaceBefore = true;
  return document.toString({ lineWidth: 0, singleQuote: true });
}
