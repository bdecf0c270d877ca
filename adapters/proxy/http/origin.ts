import type { DependencyAddress } from '../../../base/dependency-url.js';

const absoluteUrl = /^(?:(https?):)?\/\/([^/?#]*)(.*)$/is;

/** Translates between the service's origin and the proxy's, which is the only one that the client knows. */
export class Origin {
  /** The Host header that the service expects. */
  readonly host: string;
  readonly #scheme: 'http' | 'https';
  readonly #hostWithPort: string;
  readonly #proxyPort: number;

  constructor({ host, port, tls }: DependencyAddress, proxyPort: number) {
    const name = host.includes(':') ? `[${host}]` : host;
    this.#scheme = tls === 'disable' ? 'http' : 'https';
    this.#hostWithPort = `${name}:${port}`;
    this.host = port === (tls === 'disable' ? 80 : 443) ? name : this.#hostWithPort;
    this.#proxyPort = proxyPort;
  }

  /**
   * The Location that leads to the same place through the proxy, or undefined if it is not at the service.
   *
   * @param clientsHost The Host that the client sent. If it names the proxy, its spelling is kept, because a client
   * drops its credentials when it is redirected to what looks like another host.
   */
  throughProxy(location: string, clientsHost: string | undefined): string | undefined {
    const [, scheme = this.#scheme, authority, rest = ''] = absoluteUrl.exec(location) ?? [];
    if (authority === undefined) return location;
    const isOwn = [this.host, this.#hostWithPort].some(
      (own) => own.toLowerCase() === authority.toLowerCase(),
    );
    if (!isOwn || scheme.toLowerCase() !== this.#scheme) return undefined;
    const port = `:${this.#proxyPort}`;
    return `http://${clientsHost?.endsWith(port) ? clientsHost : `127.0.0.1${port}`}${rest}`;
  }
}
