import { expect } from 'chai';
import { KeySearch } from '#dist/adapters/core/key-search.js';

const fieldIn = (body) =>
  new KeySearch(['o-1'], 'body.orderId').fieldIn('relay', undefined, () => ({ body }));

describe('the search for the field that holds the key', () => {
  it('gives its path through an envelope', () =>
    expect(fieldIn({ data: { order: { ref: 'o-1' } } })).to.equal('body.data.order.ref'));

  it('gives no name that may be data', () =>
    expect(fieldIn({ Margaret_Hollis: { orderId: 'o-1' } })).to.equal('body.YOUR_FIELD.orderId'));
});
