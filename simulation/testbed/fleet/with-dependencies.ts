import type { Ending } from '../../../schemas/generated.js';
import type { Attachment, ProcessEnd } from './attachment.js';
import type { ProxyAttachment } from './proxy-attachment.js';

/** An instance that reaches the broker by itself, and its dependencies through the proxy. Each start has an incarnation in both. */
export class WithDependencies implements Attachment {
  readonly brokerUrl = undefined;
  readonly own: Attachment;
  readonly proxy: ProxyAttachment;

  constructor(own: Attachment, proxy: ProxyAttachment) {
    this.own = own;
    this.proxy = proxy;
  }

  get incarnations(): string[] {
    return [...this.own.incarnations, ...this.proxy.incarnations];
  }

  get hasConnected(): boolean {
    return this.own.hasConnected;
  }

  get obstacle(): string | undefined {
    return this.own.obstacle;
  }

  get dependencyObstacle(): string | undefined {
    return this.proxy.dependencyObstacle;
  }

  get variables(): Record<string, string> {
    return this.proxy.variables;
  }

  prepare(env: Record<string, string | undefined>): void {
    this.own.prepare(env);
    this.proxy.prepare();
  }

  async finish(ending: Ending): Promise<ProcessEnd> {
    const [own, proxied] = await Promise.all([this.own.finish(ending), this.proxy.finish(ending)]);
    return {
      ...own,
      incarnations: [...own.incarnations, ...proxied.incarnations],
      disconnected: own.disconnected && proxied.disconnected,
    };
  }

  finishDeadChildren(): Promise<void> {
    return this.own.finishDeadChildren();
  }

  killStrays(): Promise<void> {
    return this.own.killStrays();
  }
}
