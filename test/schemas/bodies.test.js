import { deflateSync, gunzipSync, gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { corruptFault } from '#dist/adapters/faults/corrupt.js';
import { bodyCodec } from '#dist/schemas/body-codec.js';
import { MessageVariables } from '#dist/base/messages/message-variables.js';
import { bodyFormatsOf } from '#dist/simulation/scenario/body-formats.js';
import { folderWith } from '../support/files.js';

const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const messageOf = (content) => ({ content, exchange: '', routingKey: '', properties: {} });
const bodyOf = (content, codec) => new MessageVariables(messageOf(content), codec).body;
const avro = (fields) =>
  bodyCodec({
    format: 'avro',
    schema: JSON.stringify({
      type: 'record',
      name: 'R',
      fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
    }),
  });

/** The magic byte and schema id 7, by Confluent's wire format. */
const header = '00 00000007';

describe('a compressed body', () => {
  it('is read, and one that only begins alike is left as it is', () => {
    for (const pack of [gzipSync, deflateSync]) expect(bodyOf(pack('{"id":7}'))).to.deep.equal({ id: 7n });
    expect(bodyOf(Buffer.from('x^2'))).to.equal('x^2');
  });

  it('is unpacked only up to a bound', () => {
    expect(() => bodyOf(gzipSync(Buffer.alloc(65 * 2 ** 20), { level: 1 }))).to.throw('larger than 64 MiB');
  });

  it('keeps its compression and its header when a fault changes a field', () => {
    const codec = avro({ id: 'string', raw: 'bytes' });
    const message = messageOf(gzipSync(hex(`${header} 0261 02ff`)));
    const fault = corruptFault({ kind: 'corrupt', damage: 'field', field: 'id', value: '"b"' });
    const { body } = fault.onStep({ message, codec }, 0);
    expect(gunzipSync(body)).to.deep.equal(hex(`${header} 0262 02ff`));
  });
});

describe('an Avro body', () => {
  const nanos = { type: 'long', logicalType: 'timestamp-nanos' };
  // 2^60 + 1, which is in the year 2006, as a zig-zag number.
  const [instant, bytes] = [2n ** 60n + 1n, '82 80 80 80 80 80 80 80 20'];

  it('keeps every digit of a time in nanoseconds', () => {
    const codec = avro({ at: nanos, until: ['null', nanos], constructor: 'string' });
    const [value, content] = [
      { at: instant, until: instant, constructor: 'a' },
      hex(`${bytes} 02 ${bytes} 0261`),
    ];
    expect(Object.entries(codec.decode(content))).to.deep.equal(Object.entries(value));
    expect(codec.encode(value)).to.deep.equal(content);
    // A CSV file gives such long numbers as text.
    expect(codec.encode({ ...value, at: String(instant), until: String(instant) })).to.deep.equal(content);
  });

  it("is read with Confluent's header and without, even if it begins with a zero", () => {
    const codec = avro({ n: 'long', id: 'string' });
    for (const content of [`${header} 00 0861626364`, '00 0861626364'])
      expect(bodyOf(hex(content), codec)).to.deep.equal({ n: 0n, id: 'abcd' });
  });

  it('that fits both ways is read like the one before, and is never guessed', () => {
    const codec = avro({ a: 'int', b: 'int', c: 'int', d: 'int', rest: 'bytes' });
    const either = hex('00 0000000a 02 02 02 02 00');
    expect(() => codec.decode(either)).to.throw('both with a Confluent header and without');
    codec.decode(hex(`${header} 02 02 02 02 00`));
    expect(codec.decode(either).a).to.equal(1n);
    codec.decode(hex('02 02 02 02 00'));
    expect(codec.decode(either).a).to.equal(0n);
  });
});

describe("Confluent's header", () => {
  it('is passed over before JSON', () => {
    expect(bodyOf(Buffer.concat([hex(header), Buffer.from('{"id":"a"}')]))).to.deep.equal({ id: 'a' });
  });

  it("has a Protobuf message's place in its file", () => {
    const folder = folderWith({
      'a.proto':
        'syntax = "proto3"; enum E { X = 0; } message A { string id = 1; } message B { string id = 1; }',
    });
    for (const [message, indexes] of [
      ['A', '00'],
      ['B', '02 02'],
    ]) {
      const codec = bodyCodec(bodyFormatsOf({ bodies: { q: { protobuf: 'a.proto', message } } }, folder)[0]);
      expect(codec.headerFor(7)).to.deep.equal(hex(`${header} ${indexes}`));
      for (const start of [`${header} ${indexes}`, ''])
        expect(codec.decode(hex(`${start} 0a0161`))).to.deep.equal({ id: 'a' });
    }
  });
});
