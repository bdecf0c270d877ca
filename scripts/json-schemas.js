// JSON Schemas for editors, made from the schemas that check the files. They know keys and types, and no more.
import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { choosers, text } from '#dist/base/files/yaml-fields.js';
import { builtInActions } from '#dist/simulation/actions/table.js';
import { scenarioFile } from '#dist/simulation/scenario/scenario.js';
import { rulesFile } from '#dist/tool/situations/rules-file.js';

/** What a `by` can choose: for each kind of value, and for a mapping with each key that it looks for. */
function choicesOf(choose) {
  const lookedFor = [];
  const watched = new Proxy({}, { has: (_, key) => !lookedFor.push(key) });
  const byKind = ['text', 1, [], watched].map((value) => choose(value));
  return [...byKind, ...lookedFor.map((key) => choose({ [key]: null }))];
}

function jsonSchemaOf(root, title) {
  const names = new Map();
  const definitions = {};

  function refer(choose, path) {
    if (!names.has(choose)) {
      const name = [path.findLast((_, at) => path[at - 1] === 'properties') ?? 'entry', names.size].join('-');
      names.set(choose, name);
      const choices = new Set(choicesOf(choose).map((choice) => JSON.stringify(convert(choice))));
      definitions[name] = { anyOf: [...choices].map((choice) => JSON.parse(choice)) };
    }
    return { $ref: `#/definitions/${names.get(choose)}` };
  }

  function override({ zodSchema, jsonSchema, path }) {
    if (choosers.has(zodSchema)) jsonSchema.allOf = [refer(choosers.get(zodSchema), path)];
    if (zodSchema === text.def.in)
      Object.assign(jsonSchema, { anyOf: undefined, type: ['string', 'number', 'boolean'] });
    delete jsonSchema.propertyNames;
    // What is preprocessed may be written as bare text: a fault's name, or a step's condition.
    if (zodSchema.def.in?.def.type === 'transform') jsonSchema.type = ['object', 'string'];
  }

  function convert(schema) {
    const options = { io: 'input', target: 'draft-7', unrepresentable: 'any', override };
    const { $schema: _, ...json } = z.toJSONSchema(schema, options);
    return json;
  }

  return { $schema: 'http://json-schema.org/draft-07/schema#', title, ...convert(root), definitions };
}

/** The manual's tables of keys, in the page's order, give each key its description. */
function describe(page, mappings) {
  const tables = readFileSync(new URL(`../${page}`, import.meta.url), 'utf8').match(
    /^\| (Component k|Compose k|K)ey .*(\n\|.*)+/gm,
  );
  for (const [index, { properties }] of mappings.entries())
    for (const row of tables[index].split('\n').slice(2)) {
      const cells = row.replaceAll(/\[([^\]]*)\]\([^)]*\)/g, '$1').split(/(?<!\\)\|/);
      for (const [, key] of cells[1].matchAll(/`(\w+)`/g)) properties[key].description = cells.at(-2).trim();
    }
}

const scenario = jsonSchemaOf(scenarioFile(builtInActions), 'An EventSim scenario');
const { system, workload, lifecycle } = scenario.properties;
const component = system.properties.components.additionalProperties;
describe('docs/reference/scenarios.md', [
  scenario,
  system,
  component,
  system.properties.compose,
  workload,
  lifecycle,
]);

/** Takes the required keys out of a mapping's schema, and returns a schema that asks only for them. */
function takeRequired(mapping, inner) {
  const { required } = mapping;
  delete mapping.required;
  return { type: 'object', required, ...inner };
}

// A scenario that extends another gives only what differs.
scenario.if = { required: ['extends'] };
scenario.else = takeRequired(scenario, {
  properties: {
    system: takeRequired(system),
    workload: takeRequired(workload),
    lifecycle: takeRequired(lifecycle),
  },
});

const fault = Object.values(scenario.definitions)
  .flatMap(({ anyOf }) => anyOf)
  .find(({ properties }) => properties?.sequence);
// A scenario's own actions add kinds, and a fault with no options may be left empty.
fault.additionalProperties = { type: ['object', 'null'] };
for (const [kind, { description }] of Object.entries(builtInActions))
  Object.assign(fault.properties[kind], { type: ['object', 'null'], description });

export const jsonSchemas = { scenario, rules: jsonSchemaOf(rulesFile, 'EventSim rules') };
