// Runs CEL's official conformance tests, as packaged by the makers of our CEL library, through our `compile`.
import { isDeepStrictEqual } from 'node:util';
import { getConformanceSuite } from '@bufbuild/cel-spec/testdata/tests.js';
import { expect } from 'chai';
import { compile, EvaluationError } from '#dist/base/expressions/expression.js';

/**
 * The files of tests that we run: the language itself, and the two extensions that we offer. The other files are
 * about Protobuf types and other extensions.
 */
const files =
  `basic bindings_ext comparisons conversions fields fp_math integer_math lists logic macros parse plumbing
  string string_ext timestamps`.split(/\s+/);

/** Converts an expected value from the suite to the JavaScript value that `compile` would give. */
function valueOf({ kind: { case: kind, value } }) {
  if (kind === 'nullValue') return null;
  if (kind === 'bytesValue') return Buffer.from(value);
  if (kind === 'listValue') return value.values.map(valueOf);
  if (kind === 'mapValue')
    return Object.fromEntries(
      value.entries.map((entry) => [String(valueOf(entry.key)), valueOf(entry.value)]),
    );
  return value;
}

const needsProtobuf = ({ expr, container, bindings }) =>
  container !== '' ||
  /TestAllTypes|google\.protobuf\.\w+\s*\{/.test(expr) ||
  Object.values(bindings).some(({ kind }) => kind.value.kind.case === 'objectValue');

/**
 * Runs one test. `refused` means that `compile` threw before anything was evaluated, as it does for a mistake in a
 * scenario.
 */
function outcomeOf({ expr, bindings, resultMatcher: { case: kind, value } }) {
  const wantsError = kind === 'evalError';
  const values = Object.fromEntries(
    Object.entries(bindings).map(([name, bound]) => [name, valueOf(bound.kind.value)]),
  );
  let evaluate;
  try {
    evaluate = compile(expr, Object.fromEntries(Object.keys(values).map((name) => [name, 'dyn'])));
  } catch {
    return wantsError ? 'right' : 'refused';
  }
  try {
    const result = evaluate(values);
    const wanted = kind === 'typedResult' ? value.result : value;
    return !wantsError && isDeepStrictEqual(result, wanted ? valueOf(wanted) : true) ? 'right' : 'wrong';
  } catch (error) {
    return wantsError && error instanceof EvaluationError ? 'right' : 'wrong';
  }
}

describe("CEL's conformance tests", () => {
  it('are evaluated as the language defines, or else refused beforehand', () => {
    const tests = getConformanceSuite()
      .suites.filter(({ name }) => files.includes(name))
      .flatMap(({ suites }) => suites.flatMap((section) => section.tests.map(({ original }) => original)))
      .filter((test) => !needsProtobuf(test));
    const results = tests.map((test) => ({ ...test, outcome: outcomeOf(test) }));
    const those = (outcome) => results.filter((result) => result.outcome === outcome);
    expect(tests).to.have.length(1288);
    expect(those('right')).to.have.length(1254);
    // This map has the same key twice, which should be an error.
    expect(those('wrong').map(({ expr }) => expr)).to.deep.equal(['{0: 1, 0u: 2}[0.0]']);
    // A test that turns type checking off is meant to be refused by an implementation that checks. We also lack
    // field names in backquotes, for which there is `map['name']`, and variables with dots in their names.
    const lacking = those('refused').filter(({ disableCheck }) => !disableCheck);
    expect(lacking).to.have.length(9);
    for (const { expr } of lacking) expect(expr).to.match(/`|^a\.b\.c$/);
  });
});
