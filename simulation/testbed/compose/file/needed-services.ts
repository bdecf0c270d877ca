import { type ComposeModel, hostNamesOf, type Service } from './compose-model.js';

/** Whether a variable or the command of the service has one of these host names in an address. */
export function mentions({ environment, command }: Service, hostNames: readonly string[]): boolean {
  const hosts = Object.entries(environment).flatMap(([name, value]) =>
    /host|server|addr|endpoint|url|uri/i.test(name) ? (value?.split(',') ?? []) : [],
  );
  const text = [...Object.values(environment), ...(command ?? [])].join(' ');
  const inAddresses = [
    ...text.matchAll(
      /:\/\/(?:[^\s/]*@)?([\w.-]+)|\b(?:host|server|source)=([\w.-]+)|(?<![\w./-])([\w.-]+):\d+\b/gi,
    ),
  ].flatMap((match) => match.slice(1));
  return hostNames.some((name) => hosts.includes(name) || inAddresses.includes(name));
}

/**
 * The given services, and all that they need: those that they depend on, and those whose addresses they are given. The
 * broker is left out, and so is a service behind a profile that only an address names.
 */
export function neededServices(
  model: ComposeModel,
  first: readonly string[],
  broker: string | undefined,
): string[] {
  const needed = new Set(first);
  for (const name of needed) {
    const service = model.services[name];
    if (!service || name === broker) continue;
    for (const [other, { profiles }] of Object.entries(model.services)) {
      const isNamed = other in service.depends_on || mentions(service, hostNamesOf(model, other));
      if (service.depends_on[other]?.required || (isNamed && profiles.length === 0)) needed.add(other);
    }
  }
  return [...needed].filter((name) => name !== broker);
}
