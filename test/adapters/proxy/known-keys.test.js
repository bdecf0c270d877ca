import { expect } from 'chai';
import { KnownKeys } from '#dist/adapters/proxy/clients/known-keys.js';

function found(keys, value, keyFields = ['body.orderId', 'value.quantity']) {
  const [known, places] = [new KnownKeys(keyFields), []];
  known.add(keys);
  known.search('value', value, (place, key) => places.push(`${place} ${key}`));
  return places;
}

describe('a search for keys', () => {
  for (const [name, keys, value, places] of [
    ['finds a whole value', ['order-1'], 'order-1', ['value order-1']],
    ['finds no key in a longer word', ['order-1'], 'order-12 reorder-1', []],
    ['prefers the longest key', ['a-1', 'a-1-2'], 'x a-1-2', ['value[0] a-1-2']],
    [
      'names the field in JSON',
      ['7', '2'],
      '{"orderId":7,"items":[2]}',
      ['value.orderId 7', 'value.items 2'],
    ],
    ['names the field in a form', ['7', '2'], 'order=7&quantity=2', ['value.order 7', 'value.quantity 2']],
    ['tells the segments of a path apart', ['7', '2'], '/orders/7/items/2', ['value[2] 7', 'value[4] 2']],
    ['gives the items of a list one place', ['a1', 'a2'], '{a1,a2}', ['value[0] a1', 'value[0] a2']],
    ['never takes data for a name', ['o-1'], '{"ann@example.org":"o-1"}', ['value[1] o-1']],
  ]) {
    it(name, () => expect(found(keys, value)).to.deep.equal(places));
  }

  it('numbers the fields whose names may be data, and still tells them apart', () => {
    const value = '{"Margaret_Hollis":["o-1","o-2"],"acme":"o-3","parent_ref":"o-4","shipmentCode":"o-5"}';
    const keys = ['o-1', 'o-2', 'o-3', 'o-4', 'o-5'];
    expect(found(keys, value, ['body.shipment_code'])).to.deep.equal([
      'value.#1 o-1',
      'value.#1 o-2',
      'value.#2 o-3',
      'value.parent_ref o-4',
      'value.shipmentCode o-5',
    ]);
    expect(found(keys, 'last[Margaret]=o-1')).to.deep.equal(['value.#1 o-1']);
  });
});
