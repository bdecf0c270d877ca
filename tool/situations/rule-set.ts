import { createHash } from 'node:crypto';
import { dirname, parse, resolve } from 'node:path';
import { isCelWord } from '../../base/expressions/expression.js';
import { quoted } from '../../base/text.js';
import { type Problem, YamlFile } from '../../base/files/yaml-file.js';
import { formulaProblem } from './formula.js';
import { fieldsOf } from './input.js';
import type { Rule } from './rule.js';
import { type CompileContext, RuleCompiler } from './rule-compiler.js';
import { type InputSpec, plainInput, rulesFile, type RulesFile } from './rules-file.js';

export interface RuleSet extends Omit<RulesFile, 'rules' | 'name'> {
  name: string;
  /** The folder of the rules file, in which the commands of its actions run. */
  folder: string;
  /**
   * A rule's `signature` is a hash of its definition and of everything that it reads. Saved state is reused only if
   * it matches.
   */
  rules: (Rule & { signature: string })[];
}

const situationFields = ['situation', 'phase', 'id', 'start', 'time'];

/** The mistakes in a rule's action, whose expressions can read these `fields` of its situations. */
function actionProblems({ name, spec: { action }, isLasting }: Rule, fields: readonly string[]): Problem[] {
  const path = ['rules', name, 'action'];
  const problems = (['body', 'env'] as const).flatMap((key) =>
    Object.entries(action?.[key] ?? {}).flatMap(([own, source]): Problem[] => {
      const message = formulaProblem(source, undefined, fields);
      return message ? [{ path: [...path, key, own], message }] : [];
    }),
  );
  if (action?.on?.includes('end') && !isLasting)
    problems.push({
      path: [...path, 'on'],
      message: `The situations of ${name} have no duration, so they never end. Add lasts to that rule.`,
    });
  return problems;
}

/**
 * Reads and checks a rules file. If the file declares no `inputs`, it gets one called `events`, in the given
 * format. Throws an InputError with a line for each mistake.
 */
export function parseRuleSet(source: string, path: string, format: InputSpec['format'] = 'json'): RuleSet {
  const file = new YamlFile(source, path);
  const stated = file.as(rulesFile);
  const inputs = Object.keys(stated.inputs).length > 0 ? stated.inputs : { events: plainInput(format) };
  const known: CompileContext = {
    sources: new Map(),
    inputs: Object.keys(inputs),
    rules: new Map(),
    limits: stated.limits,
    problems: [],
  };
  const signatures = new Map<string, unknown>(Object.entries(inputs));
  for (const [name, spec] of Object.entries(inputs)) {
    known.sources.set(name, fieldsOf(spec));
    for (const key of ['time', 'start', 'id', 'causes'] as const) {
      const message =
        spec[key] === undefined ? undefined : formulaProblem(spec[key], undefined, fieldsOf(spec));
      if (message) known.problems.push({ path: ['inputs', name, key], message });
    }
  }
  const rules = Object.entries(stated.rules).map(([name, spec]) => {
    if (known.sources.has(name) || isCelWord(name) || name === 'it')
      known.problems.push({ path: ['rules', name], message: `The name ${quoted(name)} is taken.` });
    const rule = new RuleCompiler(name, spec, known).compile();
    const { description: _, action: __, ...meant } = spec;
    const signature = createHash('sha256')
      .update(JSON.stringify([name, meant, [...rule.from].map((each) => signatures.get(each))]))
      .digest('hex');
    const fields = [...situationFields, ...rule.by.map(([key]) => key), ...rule.valueNames];
    known.problems.push(...actionProblems(rule, fields));
    known.rules.set(name, rule);
    for (const own of rule.isLasting ? [name, `${name}.end`] : [name]) {
      known.sources.set(own, fields);
      signatures.set(own, signature);
    }
    return { ...rule, signature };
  });
  file.refuse(known.problems);
  const name =
    stated.name ??
    parse(path)
      .name.replace(/[^\w-]/g, '_')
      .slice(0, 64);
  return {
    ...stated,
    name,
    folder: resolve(dirname(path)),
    inputs,
    rules,
    metamodels: stated.metamodels.map((each) => resolve(dirname(path), each)),
  };
}

/** The parts of a rule set that a live detector can change only by a restart, as text to compare. */
export const fixedPartsOf = ({ name, system, metamodels, late, inputs }: RuleSet): string =>
  JSON.stringify([
    name,
    system,
    metamodels,
    late,
    Object.entries(inputs).map(([own, { format, exchange, topic, tcp, udp }]) => [
      own,
      format,
      exchange,
      topic,
      tcp,
      udp,
    ]),
  ]);
