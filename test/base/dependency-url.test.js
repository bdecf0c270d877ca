import { expect } from 'chai';
import { dependencyAddress, throughProxy } from '#dist/base/dependency-url.js';
import { mayBeSameTable, wildcardsIn } from '#dist/base/targets.js';

describe("a dependency's URL", () => {
  for (const [url, address, proxied] of [
    [
      'postgres://app:p%40ss@db/shop',
      { protocol: 'postgres', host: 'db', port: 5432, tls: 'prefer' },
      'postgres://app:p%40ss@127.0.0.1:9/shop',
    ],
    [
      'postgresql+psycopg2://app@[::1]:6432/shop?sslmode=require&application_name=a',
      { host: '::1', port: 6432, tls: 'require' },
      'postgresql+psycopg2://app@127.0.0.1:9/shop?application_name=a',
    ],
    [
      'jdbc:postgresql://db/shop?user=a&ssl=true&sslrootcert=ca.pem',
      { tls: 'verify-full', caFile: 'ca.pem' },
      'jdbc:postgresql://127.0.0.1:9/shop?user=a',
    ],
    [
      'mysql://root@db/shop?ssl-mode=VERIFY_CA',
      { protocol: 'mysql', port: 3306, tls: 'verify-ca' },
      'mysql://root@127.0.0.1:9/shop',
    ],
    [
      'rediss://:secret@cache/2',
      { protocol: 'redis', port: 6379, tls: 'verify-full' },
      'redis://:secret@127.0.0.1:9/2',
    ],
    [
      'https://pay.example/v1?ssl=1',
      { protocol: 'http', port: 443, tls: 'verify-full' },
      'http://127.0.0.1:9/v1?ssl=1',
    ],
    ['mqtts://mq:8883', { protocol: 'tcp', port: 8883, tls: 'disable' }, 'mqtts://127.0.0.1:9'],
  ]) {
    it(`${url} is read, and keeps its form through the proxy`, () => {
      expect(dependencyAddress(url)).to.include(address);
      expect(throughProxy(url, 9)).to.equal(proxied);
    });
  }

  for (const [url, problem] of [
    ['postgres:///shop?host=/run/postgresql', /one host/],
    ['postgres://a:hunter2@one,two/shop', /one host/],
    ['postgres://a:hunter2@db/shop?host=other', /around the proxy/],
    ['postgres://a:hunter2@db/shop?sslmode=sometimes', /TLS mode/],
    ['kafka://broker', /a port/],
    ['mongodb+srv://a:hunter2@cluster.example', /SRV/],
  ]) {
    it(`${url} is refused, and not quoted`, () => {
      expect(() => dependencyAddress(url))
        .to.throw(problem)
        .with.property('message')
        .not.include('hunter2');
    });
  }
});

describe('a target', () => {
  it('is the same table whatever its case and quotes, unless its schema differs', () => {
    const names = ['Orders', 'shop."orders"', 'archive.orders', 'shop.order'];
    expect(names.map((name) => mayBeSameTable(name, 'shop.orders'))).to.deep.equal([
      true,
      true,
      false,
      false,
    ]);
  });

  it('fits a pattern, and gives what each * stands for', () => {
    expect(wildcardsIn('POST /orders/7/pay', '* /orders/*/pay')).to.deep.equal(['POST', '7']);
    expect(wildcardsIn('POST /charges', 'POST /charges')).to.deep.equal([]);
    expect(
      ['ab', 'POST /charges/1'].map((target) =>
        wildcardsIn(target, target === 'ab' ? 'ab*b' : 'POST /charges'),
      ),
    ).to.deep.equal([undefined, undefined]);
  });
});
