import { nearest, quoted } from '../../base/text.js';
import type { Problem } from '../../base/files/yaml-file.js';
import { aggregates, type Column, parseAggregate, Summary } from './aggregates.js';
import { Formula, formulaProblem } from './formula.js';
import { allen } from './operators/allen.js';
import { composite } from './operators/composite.js';
import { each } from './operators/each.js';
import { holdsFor } from './operators/holds.js';
import { pattern } from './operators/pattern.js';
import { silence } from './operators/silence.js';
import { sliding } from './operators/sliding.js';
import type { Atom, PatternStep } from './operators/steps.js';
import { tumbling } from './operators/tumbling.js';
import type { Rule } from './rule.js';
import type { AtomSpec, RulesFile, RuleSpec, StepSpec } from './rules-file.js';

/** What the rules of one file are checked against. Each rule is added to it in turn, and mistakes collect in `problems`. */
export interface CompileContext {
  /** Everything that a rule can read from, each with the fields of its events if those are known. */
  sources: Map<string, string[] | undefined>;
  inputs: string[];
  rules: Map<string, Rule>;
  limits: RulesFile['limits'];
  problems: Problem[];
}

type Path = PropertyKey[];

const defaultWithinMs = 3_600_000;

/** Checks one rule against the inputs and the rules above it, and makes it ready to run. */
export class RuleCompiler {
  readonly #name: string;
  readonly #spec: RuleSpec;
  readonly #known: CompileContext;
  readonly #from = new Set<string>();
  readonly #formulas: Formula[] = [];

  constructor(name: string, spec: RuleSpec, known: CompileContext) {
    this.#name = name;
    this.#spec = spec;
    this.#known = known;
  }

  compile(): Rule {
    const spec = this.#spec;
    const operands = this.#operands();
    const from = spec.pattern || operands ? [] : this.#sources(spec.from, ['from']);
    const steps = spec.pattern && this.#steps(spec.pattern);
    const fields = this.#fieldsOf(steps ? [...this.#from] : from);
    const keys = operands
      ? (operands.find(({ by }) => by.length > 0)?.by.map(([name]) => name) ?? [])
      : Object.keys(spec.by ?? {});
    const by = keys.map((name): [string, Formula] => [
      name,
      this.#formula(spec.by?.[name] ?? `it.${name}`, ['by'], operands ? undefined : fields),
    ]);
    const names = spec.relation
      ? ['a', 'b']
      : steps
        ? [...keys, ...steps.flatMap(({ atoms }) => atoms.flatMap(({ name }) => name ?? []))]
        : fields;
    const columns = this.#columns(names, keys);
    const valueNames = columns.map(({ name }) => name);
    const having = this.#condition(
      spec.having,
      ['having'],
      [...valueNames, ...keys, ...(steps ? (names ?? []) : [])],
    );
    const { window } = spec;
    const isLasting = Boolean(
      spec.when ??
      window?.holds ??
      window?.silent ??
      ((window?.length ?? window?.sliding) && !window?.every && having),
    );
    if (isLasting && spec.lasts !== undefined)
      this.#complain('This rule already decides when its situations end, so it takes no lasts.', ['lasts']);
    return {
      name: this.#name,
      spec,
      from: this.#from,
      where: this.#condition(spec.where, ['where'], fields),
      by,
      isLasting: isLasting || spec.lasts !== undefined,
      valueNames: [
        ...valueNames,
        ...(spec.relation ? ['relation'] : (operands?.map(({ name }) => name) ?? [])),
      ],
      formulas: this.#formulas,
      operator: this.#operator(steps, columns, having, fields),
    };
  }

  #operator(
    steps: PatternStep[] | undefined,
    columns: Column[],
    having: Formula | undefined,
    fields: string[] | undefined,
  ): Rule['operator'] {
    const { window, when, relation, overlap } = this.#spec;
    const withinMs =
      this.#spec.within ??
      (steps ?? []).reduce(
        (sum, step) => sum + step.most * (Number.isFinite(step.withinMs) ? step.withinMs : step.afterMs),
        defaultWithinMs,
      );
    const maxPerKey = this.#known.limits.matches;
    const summary = new Summary(columns, (window?.sliding ?? window?.length) !== undefined);
    const condition = this.#condition(
      when ?? window?.holds,
      when === undefined ? ['window', 'holds'] : ['when'],
      when === undefined ? fields : undefined,
    );
    if (steps)
      return () => pattern({ steps, withinMs, skips: overlap === 'skip', maxPerKey }, columns, having);
    if (relation) {
      const [a, b] = [relation.a, relation.b].map(
        (name) => new Set([this.#known.rules.get(name)?.isLasting ? `${name}.end` : name]),
      ) as [Set<string>, Set<string>];
      return () => allen({ sides: [a, b], wanted: relation.is, withinMs, maxPerKey }, columns);
    }
    if (condition)
      return ({ isActive }) =>
        window ? holdsFor(condition, window.for ?? 0, summary) : composite(condition, isActive);
    if (!window) return () => each(columns);
    const { tumbling: sizeMs, silent, align } = window;
    if (silent) return () => silence(silent);
    if (sizeMs)
      return ({ firstEventMs }) =>
        tumbling(sizeMs, align === 'first' ? firstEventMs : () => 0, summary, having);
    return () =>
      sliding(
        { sizeMs: window.sliding ?? Infinity, length: window.length ?? Infinity, everyMs: window.every },
        summary,
        having,
      );
  }

  /** The rules that this rule's `when` or `relation` refers to, or undefined if it has neither. */
  #operands(): Rule[] | undefined {
    const { when, relation } = this.#spec;
    if (when === undefined && !relation) return undefined;
    const path = [relation ? 'relation' : 'when'];
    const names = relation
      ? [relation.a, relation.b]
      : formulaProblem(when ?? '', 'bool')
        ? []
        : new Formula(when ?? '').names;
    const operands = names.flatMap((name) => {
      const rule = this.#known.rules.get(name);
      if (!rule)
        this.#complain(
          `There is no rule ${quoted(name)} above this one.${nearest(name, [...this.#known.rules.keys()])}`,
          path,
        );
      else if (!relation && !rule.isLasting)
        this.#complain(
          `The situations of ${name} have no duration, so they are never active. Add lasts to that rule.`,
          path,
        );
      for (const source of !rule?.isLasting ? [name] : relation ? [`${name}.end`] : [name, `${name}.end`])
        this.#from.add(source);
      return rule ?? [];
    });
    const keys = new Set(
      operands.map(({ by }) => by.map(([name]) => name).join(', ')).filter((each) => relation || each !== ''),
    );
    if (keys.size > 1) this.#complain(`Its rules must have the same by${relation ? '' : ', or none'}.`, path);
    if (relation && relation.a === relation.b) this.#complain('Name two different rules.', path);
    return operands;
  }

  #steps(specs: readonly StepSpec[]): PatternStep[] {
    const steps: PatternStep[] = [];
    const names: string[] = [];
    let unless: Atom[] = [];
    const atomOf = ({ as, from, where, causedBy }: AtomSpec, path: Path, repeats = false): Atom => {
      const sources = this.#sources(from ?? this.#spec.from, [...path, 'from']);
      const fields = this.#fieldsOf(sources);
      if (causedBy !== undefined && !names.includes(causedBy))
        this.#complain(`No step before is called ${quoted(causedBy)}.`, [...path, 'causedBy']);
      if (as !== undefined && (names.includes(as) || fields?.includes(as)))
        this.#complain(`The name ${quoted(as)} is taken.`, [...path, 'as']);
      if (as !== undefined) names.push(as);
      return {
        name: as,
        from: new Set(sources),
        where: this.#condition(where, [...path, 'where'], fields && [...fields, ...names]),
        causedBy,
        repeats,
      };
    };
    specs.forEach((spec, index) => {
      const { not, anyOf, allOf, times = { least: 1, most: 1 }, take, order, after, within } = spec;
      const path = ['pattern', index];
      const isLast = index === specs.length - 1;
      if (index === 0 && not)
        this.#complain(
          'A pattern starts with an event. For a stream that falls silent, use window: { silent }.',
          path,
        );
      if (index === 0 && times.most === 1 && (after ?? within) !== undefined)
        this.#complain(
          'The first step has no earlier step to count from. To limit the whole pattern, put within on the rule.',
          path,
        );
      if (not && isLast !== (within !== undefined))
        this.#complain(
          isLast
            ? 'Add within, to say for how long this event must not come.'
            : 'Only a final not takes within. Move it to the next step.',
          path,
        );
      if (not) unless.push(atomOf(not, [...path, 'not']));
      if (not && !isLast) return;
      const key = anyOf ? 'anyOf' : 'allOf';
      const atoms = not
        ? []
        : ((anyOf ?? allOf)?.map((atom, at) => atomOf(atom, [...path, key, at], times.most > 1)) ?? [
            atomOf(spec, path, times.most > 1),
          ]);
      steps.push({
        atoms,
        needsAll: allOf !== undefined,
        ...times,
        take: not ? 'first' : take,
        order,
        afterMs: after ?? 0,
        withinMs: within ?? Infinity,
        unless,
      });
      unless = [];
    });
    return steps;
  }

  #columns(names: string[] | undefined, keys: readonly string[]): Column[] {
    const { window, values = window && !window.silent ? { count: 'count()' } : {} } = this.#spec;
    return Object.entries(values).map(([name, source], index, all) => {
      const call = window && parseAggregate(source);
      const path = ['values', name];
      if (window && !call && new RegExp(`\\b(${Object.keys(aggregates).join('|')})\\(`).test(source))
        this.#complain('Give each aggregate a value of its own, and then use their names.', path);
      else if (!call)
        return {
          name,
          aggregate: undefined,
          percent: 0,
          formula: this.#formula(
            source,
            path,
            window ? [...keys, ...all.slice(0, index).map(([other]) => other)] : names,
          ),
        };
      else if (call.name === 'percentile' && !(call.percent <= 100))
        this.#complain('Write it like percentile(elapsedMs, 99).', path);
      const formula =
        call && (call.name !== 'count' || call.argument !== '')
          ? this.#formula(call.argument, path, names)
          : undefined;
      return { name, aggregate: aggregates[call?.name ?? ''], percent: call?.percent ?? 0, formula };
    });
  }

  #sources(stated: string[] | undefined, path: Path): string[] {
    const { sources, inputs } = this.#known;
    for (const name of stated ?? inputs) {
      if (!sources.has(name))
        this.#complain(
          `There is no input, and no rule above this one, called ${quoted(name)}.${nearest(name, [...sources.keys()])}`,
          path,
        );
      this.#from.add(name);
    }
    return stated ?? inputs;
  }

  #fieldsOf(sources: readonly string[]): string[] | undefined {
    const all = sources.map((name) => this.#known.sources.get(name));
    return all.every((fields) => fields !== undefined) && all.length > 0 ? all.flat() : undefined;
  }

  #condition(
    source: string | undefined,
    path: Path,
    known: readonly string[] | undefined,
  ): Formula | undefined {
    return source === undefined ? undefined : this.#formula(source, path, known, 'bool');
  }

  #formula(source: string, path: Path, known: readonly string[] | undefined, type?: 'bool'): Formula {
    const problem = formulaProblem(source, type, known);
    if (problem) this.#complain(problem, path);
    const formula = new Formula(problem ? 'false' : source, type);
    this.#formulas.push(formula);
    return formula;
  }

  #complain(message: string, path: Path): void {
    this.#known.problems.push({ path: ['rules', this.#name, ...path], message });
  }
}
