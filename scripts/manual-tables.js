import { selectionOptions } from '#dist/simulation/actions/messages/on-messages.js';
import { nodeOptions } from '#dist/simulation/actions/nodes/target.js';
import { actionGroups } from '#dist/simulation/actions/table.js';
import { symptoms } from '#dist/simulation/analysis/diagnosis/symptoms.js';
import { taxonomy } from '#dist/simulation/analysis/diagnosis/taxonomy.js';

const code = (text) => `\`${text}\``;
const table = (head, rows) =>
  [head, head.map(() => '-'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');

function typeOf({ type, choices, required, default: usual }) {
  const given = required ? ', required' : usual === undefined ? '' : `, default ${code(usual)}`;
  return (choices?.map(code).join(' or ') ?? type) + given;
}

const optionRows = (options) =>
  options.map(([name, option]) => [code(name), typeOf(option), option.description]);

const actionTable = (group, shared = {}) =>
  table(
    ['Fault', 'Option', 'Type', 'Meaning'],
    Object.entries(group).flatMap(([name, { description, options }]) => [
      [`**${code(name)}**`, '', '', description],
      ...optionRows(Object.entries(options).filter(([key]) => !(key in shared))).map((row) => ['', ...row]),
    ]),
  );

const tables = {
  selection: table(['Option', 'Type', 'Meaning'], optionRows(Object.entries(selectionOptions))),
  nodeTargets: table(['Option', 'Type', 'Meaning'], optionRows(Object.entries(nodeOptions))),
  ...Object.fromEntries(
    Object.entries(actionGroups).map(([name, group]) => [
      name,
      actionTable(group, { messages: selectionOptions, nodes: nodeOptions }[name]),
    ]),
  ),
  symptoms: table(
    ['Symptom', 'Seen as'],
    Object.entries(symptoms).map(([name, { seenAs }]) => [name, seenAs]),
  ),
  classes: table(
    ['Fault', 'Class', 'Sources'],
    taxonomy.map(({ name, classes, sources }) => [name, classes, sources.join(', ')]),
  ),
  taxonomy: table(
    ['Fault', 'Injected by', 'Shown by', 'Why not'],
    taxonomy.map(({ name, injectedBy, shownBy, whyNot = '' }) => [
      name,
      injectedBy.map(code).join(', '),
      shownBy.join(', '),
      whyNot,
    ]),
  ),
};

/** Fills what stands between `<!-- table: NAME -->` and `<!-- end -->`. */
export const withTables = (page) =>
  page.replace(
    /(<!-- table: (\w+) -->)[^]*?(<!-- end -->)/g,
    (_, start, name, end) => `${start}\n\n${tables[name]}\n\n${end}`,
  );
