import { createHash } from 'node:crypto';
import { dirname, parse, resolve } from 'node:path';
import { isCelWord } from '../../base/expressions/expression.js';
import { quoted } from '../../base/text.js';
import { YamlFile } from '../../base/files/yaml-file.js';
import { formulaProblem } from './formula.js';
import { fieldsOf } from './input.js';
import type { Rule } from './rule.js';
import { type CompileContext, RuleCompiler } from './rule-compiler.js';
import { type InputSpec, plainInput, rulesFile, type RulesFile } from './rules-file.js';

export interface RuleSet extends Omit<RulesFile, 'rules' | 'name'> {
  name: string;
  /**
   * A rule's `signature` is a hash of its definition and of everything that it reads. Saved state is reused only if
   * it matches.
   */
  rules: (Rule & { signature: string })[];
}

const situationFields = ['situation', 'phase', 'id', 'start', 'time'];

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
    known.rules.set(name, rule);
    for (const own of rule.isLasting ? [name, `${name}.end`] : [name]) {
      known.sources.set(own, [...situationFields, ...rule.by.map(([key]) => key), ...rule.valueNames]);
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
    inputs,
    rules,
    metamodels: stated.metamodels.map((each) => resolve(dirname(path), each)),
  };
}
