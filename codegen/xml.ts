import { XMLParser, XMLValidator } from 'fast-xml-parser';
import { InputError, messageOf } from '../base/errors.js';
import { plain } from '../base/text.js';

export interface XmlNode {
  /** The element's name. Here and in `attributes`, namespace prefixes are removed. */
  tag: string;
  attributes: Partial<Record<string, string>>;
  children: XmlNode[];
  /** Where the element starts, as `file:line`. */
  at: string;
}

type Parsed = Record<string | symbol, unknown>;

const parser = new XMLParser({
  preserveOrder: true,
  ignoreAttributes: false,
  attributeNamePrefix: '',
  removeNSPrefix: true,
  htmlEntities: true,
  ignoreDeclaration: true,
  ignorePiTags: true,
  captureMetaData: true,
});

/** Parses XML, and returns its root elements. Text between elements is left out. */
export function readXml(written: string, path: string): XmlNode[] {
  const source = written.replace(/\r\n?/g, '\n');
  const verdict = XMLValidator.validate(source);
  if (verdict !== true) throw new InputError(`${path}:${verdict.err.line}: ${plain(verdict.err.msg)}`);
  // Nodes are visited in the order of the file, so the count of lines can carry on from the previous node.
  let [counted, line] = [0, 1];
  const nodesOf = (items: Parsed[]): XmlNode[] =>
    items.flatMap((item) => {
      const tag = Object.keys(item).find((key) => key !== ':@' && key !== '#text');
      if (tag === undefined) return [];
      const { startIndex = counted } = (item[XMLParser.getMetaDataSymbol() as symbol] ?? {}) as {
        startIndex?: number;
      };
      for (; counted < startIndex; counted++) if (source[counted] === '\n') line++;
      const at = `${path}:${line}`;
      return [{ tag, at, attributes: item[':@'] ?? {}, children: nodesOf(item[tag] as Parsed[]) }];
    });
  try {
    return nodesOf(parser.parse(source) as Parsed[]);
  } catch (error) {
    throw new InputError(`${path}: ${plain(messageOf(error))}`);
  }
}
