import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import avro from 'avsc';
import { expect } from 'chai';
import { breaksIn } from '#dist/codegen/compatibility.js';
import { defaultMetamodel } from '#dist/schemas/model/default.js';
import { Metamodel } from '#dist/schemas/model/metamodel.js';
import { readMetamodelFiles } from '#dist/tool/model/metamodels/files.js';
import { eventsim, startNode } from '../support/cli.js';
import { folderWith, outsideData, root } from '../support/files.js';
import { metamodelOf, projectWith } from '../support/metamodel.js';
import { pathWithPython } from '../support/python.js';

const samples = {
  string: 'é',
  boolean: true,
  int: -7,
  long: 2n ** 62n + 1n,
  float: 0.5,
  double: 0.1,
  bytes: Buffer.of(1, 255),
  timestamp: 1.7e12,
  json: { a: [1] },
};

/** Makes up an element that has a value in each of its features. */
function filled(type, { descriptor }) {
  const one = ({ kind, type: name }) =>
    kind === 'attribute'
      ? (descriptor.enums.find((each) => each.name === name)?.literals.at(-1) ?? samples[name])
      : 'other';
  const value = (slot) => (slot.upper === 1 ? one(slot) : Array(Math.max(1, slot.lower)).fill(one(slot)));
  return {
    $class: type.name,
    id: 'x',
    ...Object.fromEntries(type.slots.map((slot) => [slot.name, value(slot)])),
  };
}

function compiled(cwd, ...files) {
  const flags = [
    '--strict',
    '--noUncheckedIndexedAccess',
    '--verbatimModuleSyntax',
    '--module',
    'nodenext',
    '--skipLibCheck',
    '--ignoreConfig',
  ];
  const { stdout, status } = spawnSync(join(root, 'node_modules/.bin/tsc'), [...flags, ...files], {
    cwd,
    encoding: 'utf8',
  });
  return { stdout, status };
}

/**
 * Checks that the generated code compiles, and that Apache's Avro library can decode and encode again what each
 * class encodes. Returns the generator's warnings.
 */
async function expectWorkingCode(path) {
  const cwd = projectWith();
  const { code, stderr } = await eventsim(['codegen', path, '--out', 'gen'], { cwd });
  expect(code, stderr).to.equal(0);
  expect(compiled(cwd, 'gen/index.ts')).to.deep.equal({ stdout: '', status: 0 });
  const generated = await import(join(cwd, 'gen/index.js'));
  const metamodel = new Metamodel(generated.descriptor);
  const constructors = Object.values(generated).filter(({ name }) => name?.startsWith('new'));
  const made = constructors.map((construct) => construct({ id: 'x' }).$class);
  expect(made).to.have.members(metamodel.concrete.map(({ name }) => name));
  const cases = metamodel.concrete.map((type) => [
    `gen/avro/${type.schema.name}.avsc`,
    type.encode(filled(type, metamodel)).toString('hex'),
  ]);
  const source = `import io, json, sys, avro.io, avro.schema
for path, data in json.load(sys.stdin):
    schema, out = avro.schema.parse(open(path, encoding='utf-8').read()), io.BytesIO()
    value = avro.io.DatumReader(schema).read(avro.io.BinaryDecoder(io.BytesIO(bytes.fromhex(data))))
    avro.io.DatumWriter(schema).write(value, avro.io.BinaryEncoder(out))
    print(out.getvalue().hex())`;
  const python = spawnSync('python3', ['-c', source], {
    cwd,
    input: JSON.stringify(cases),
    encoding: 'utf8',
    env: { PATH: pathWithPython() },
  });
  expect(python.status, python.stderr).to.equal(0);
  const back = python.stdout
    .trim()
    .split('\n')
    .map((hex, index) => metamodel.concrete[index].decode(Buffer.from(hex, 'hex')));
  expect(back).to.deep.equal(metamodel.concrete.map((type) => filled(type, metamodel)));
  return stderr;
}

describe('eventsim codegen', () => {
  for (const [name, leftOut] of [
    ['extlibrary.ecore', ['derived', 'EFeatureMapEntry', 'ExtendedMetaData']],
    ['multipackage_library.ecore', ['eOperations reserve', 'eKeys', 'LibraryException', 'subpackage people']],
    [
      'GenericsGoCrazy.ecore',
      ['eTypeParameters T', 'eTypeArguments', 'eOperations superFoo', 'MyMap', 'literal'],
    ],
  ]) {
    it(`reads ${name} as Python counted it, and writes code that works`, async function () {
      const path = outsideData(this, `ecore/${name}`);
      const expected = JSON.parse(readFileSync(outsideData(this, 'ecore/expected.json'), 'utf8'))[name];
      const { descriptor } = readMetamodelFiles(path).at(-1);
      const [classes, enums] = [descriptor.classes, descriptor.enums].map((all) =>
        all.filter(({ from }) => from === `${descriptor.name}@1`),
      );
      const features = classes.flatMap((own) => own.features);
      const count = (items, test) => items.filter(test).length;
      expect(classes.map((own) => own.name)).to.have.members(expected.class_names);
      expect(expected).to.include({
        abstract: count(classes, ({ kind }) => kind !== 'class'),
        interfaces: count(classes, ({ kind }) => kind === 'interface'),
        with_supertype: count(classes, ({ supertypes }) => supertypes.length > 0),
        with_several_supertypes: count(classes, ({ supertypes }) => supertypes.length > 1),
        enums: enums.length,
        enum_literals: enums.flatMap(({ literals }) => literals).length,
        attributes: count(features, ({ kind }) => kind === 'attribute'),
        references: count(features, ({ kind }) => kind !== 'attribute'),
        containment: count(features, ({ kind }) => kind === 'containment'),
        with_eOpposite: count(features, ({ opposite }) => opposite),
      });
      const warnings = await expectWorkingCode(path);
      for (const word of leftOut) expect(warnings).to.match(new RegExp(`ecore:\\d+: .*${word}`));
    });
  }

  it('compiles names that are reserved or no identifiers, and every type', async () => {
    const source = String.raw`
name: odd-names
extends: eventsim
enums: { "enum": ["a b", "a-b", "1", "it's \\ \"", 温度] }
classes:
  class: { description: "*/ oops\n$x", attributes: { default: enum, "battery level": double?, battery_level: long, constructor: string*, "2nd": { type: enum?, default: "1" } } }
  Class: { extends: class, references: { "a'b": class? } }
  string: { attributes: { a: bytes, b: timestamp, c: json, d: float+, e: { type: long, default: 5 }, f: boolean? } }
  Promise: { contains: { then: Id* } }
  Id:
  温度 計: { attributes: { 値: int } }
`;
    await expectWorkingCode(join(folderWith({ 'odd.yaml': source }), 'odd.yaml'));
  });

  it('gives a client whose types refuse a wrong element, the same each time, and touches nothing else', async () => {
    const use = (line) =>
      `import { connect, newSensor } from './gen/index.js';\nconst client = await connect({});\n${line}\n`;
    const cwd = projectWith({
      'good.ts': use(
        "await client.put(newSensor({ id: 'a', name: 'A', battery: 1, gateway: 'g' }));\nawait client.subscribe({ class: 'Sensor' }, (news) => 'element' in news && news.element.battery.toFixed());",
      ),
      'bad.ts': use(
        "await client.put(newSensor({ id: 'a', name: 'A' }), newSensor({ id: 'a', name: 'A', battery: 1, measures: 'wind' }));",
      ),
    });
    const generate = (out) =>
      eventsim(['codegen', join(root, 'sut-example/sensors/sensors.yaml'), '--pack', '--out', out], { cwd });
    for (const out of ['gen', 'again', 'again']) expect((await generate(out)).code).to.equal(0);
    const contents = (folder) =>
      readdirSync(join(cwd, folder), { recursive: true, withFileTypes: true })
        .filter((entry) => entry.isFile())
        .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'hex'));
    expect(contents('again')).to.deep.equal(contents('gen'));
    expect(compiled(cwd, '--noEmit', 'good.ts').stdout).to.equal('');
    expect(compiled(cwd, '--noEmit', 'bad.ts').stdout)
      .to.include("'battery' is missing")
      .and.include('"wind"');
    writeFileSync(join(cwd, 'index.ts'), 'mine');
    expect([(await generate('.')).code, readFileSync(join(cwd, 'index.ts'), 'utf8')]).to.deep.equal([
      2,
      'mine',
    ]);
    expect(readFileSync(join(cwd, 'gen/diagram.mmd'), 'utf8')).to.include(
      'Gateway "0..1" *-- "0..*" Sensor : sensors / gateway',
    );
  });

  for (const [mistake, line, message] of [
    ['  A: { extends: B }\n  B: { extends: A }', 3, 'A inherits from itself, through B'],
    ['  A:\n    attributes:\n      x: strng', 5, 'Unknown type "strng". Did you mean "string"?'],
    ['  A:\n  A:', 4, 'must be unique'],
    ['  A:\nenums:\n  A: [x]', 3, 'The name "A" is used twice'],
    [
      '  A: { attributes: { x: int } }\n  B:\n    extends: A\n    attributes: { x: int }',
      6,
      'B has "x" twice',
    ],
    ['  A:\n    attributes:\n      x: int 3..2', 5, 'The bounds 3..2 are impossible'],
    ['  A: { attributes: { x: int 0..9999999999 } }', 3, 'Unknown type "int 0..9999999999"'],
    ['  A:\n    attributes: { x: int }\n    constraints:\n      - y > 1', 6, 'Unknown variable: y'],
    ['  A: { attributes: { x: { type: int, default: many } } }', 3, 'Its default is not a valid int'],
  ]) {
    it(`gives the line for: ${message}`, () => {
      expect(() => metamodelOf(`name: m\nclasses:\n${mistake}`)).to.throw(
        new RegExp(`m.yaml:${line}: .*${message.replace('?', '')}`),
      );
    });
  }

  it('gives the line of a mistake in Ecore, and refuses files that extend each other', async () => {
    const ecore =
      '<?xml version="1.0"?>\r\n<ecore:EPackage name="p">\r\n\r\n<eClassifiers xsi:type="ecore:EClass" name="A" eSuperTypes="#//A"/>\r\n</ecore:EPackage>';
    expect(() => metamodelOf(ecore)).to.throw(':4: A inherits from itself');
    const cwd = folderWith({ 'a.yaml': 'name: a\nextends: b', 'b.yaml': 'name: b\nextends: a.yaml' });
    const { code, stderr } = await startNode(
      [join(root, 'dist/cli/main.js'), 'codegen', 'a.yaml', '--out', 'x'],
      { cwd },
    ).done;
    expect([code, stderr]).to.deep.equal([
      2,
      'b.yaml:2: extends[0]: "a.yaml" extends this metamodel in turn.\n',
    ]);
  });
});

describe('a new version of a metamodel', () => {
  const versionWith = (version, feature, literals = 'a, b') =>
    metamodelOf(
      `{ name: m, version: ${version}, enums: { E: [${literals}] }, classes: { A: { attributes: { ${feature} } } } }`,
    );

  it('breaks just where Avro could not resolve it, among plain attributes', () => {
    const features = [
      '',
      ...['int', 'long', 'double', 'string', 'E', 'int?', 'long?', 'int*', 'double*'].map(
        (type) => `x: "${type}"`,
      ),
      'x: { type: int, default: 1 }',
    ];
    for (const before of features) {
      for (const after of features) {
        const [old, fresh] = [versionWith(1, before), versionWith(2, after)];
        const [writer, reader] = [old, fresh].map((each) => avro.Type.forSchema(each.classNamed('A').schema));
        const resolves = expect(() => reader.createResolver(writer), `${before} to ${after}`).to;
        if (breaksIn(fresh, old).length === 0) resolves.not.throw();
        else resolves.throw();
      }
    }
  });

  it('is told what would break', () => {
    expect(
      breaksIn(versionWith(2, 'e: E, n: int 0..2, added: int', 'a'), versionWith(1, 'e: E, n: int*')),
    ).to.deep.equal([
      'In m@2, A.e lacks the literal b of E.',
      'In m@2, A.n is a list of int with 0..2 entries, but in m@1 it is a list of int.',
      'In m@2, A.added has no default, and m@1 lacks it.',
    ]);
    expect(breaksIn(defaultMetamodel, defaultMetamodel)).to.deep.equal([]);
  });
});
