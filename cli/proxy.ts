import { once } from 'node:events';
import { createSecureContext } from 'node:tls';
import { type ProxyOptions, startProxy } from '../adapters/proxy/proxy.js';
import { InputError, messageOf } from '../base/errors.js';
import { type Listener, parseAddress, type ProxyPlan } from '../base/addresses.js';
import { messageVariableTypes } from '../base/messages/message-variables.js';
import { quoted } from '../base/text.js';
import { readTextFile } from '../base/files/text-file.js';
import { expressionProblem } from '../base/expressions/expression.js';
import type { MonitoredSystem } from '../simulation/scenario/monitored.js';
import type { CommonOptions } from './options.js';
import { settingsFrom } from './settings.js';

export interface ProxyFlags extends CommonOptions {
  listen: string[];
  upstream?: string;
  nameBy: ProxyOptions['nameBy'];
  scenario?: string;
  system?: string;
  key?: string;
  sampleOneIn?: string;
  metricsPort?: number;
  tlsCert?: string;
  tlsKey?: string;
  /** A JSON file with a `ProxyPlan`. Only a run passes this hidden flag, when it starts its proxy. */
  plan?: string;
}

function listenerOf(text: string): Listener {
  const at = text.lastIndexOf('=');
  const address = parseAddress(text.slice(at + 1));
  if (!address || at === 0)
    throw new InputError(
      `--listen ${quoted(text)} must look like 5673, billing=5673 or billing=0.0.0.0:5673.`,
    );
  return { ...address, component: at < 0 ? undefined : text.slice(0, at) };
}

function tlsOf({ tlsCert, tlsKey }: ProxyFlags): ProxyOptions['tls'] {
  if (tlsCert === undefined && tlsKey === undefined) return undefined;
  if (tlsCert === undefined || tlsKey === undefined)
    throw new InputError('Give --tls-cert and --tls-key together.');
  const tls = { cert: readTextFile(tlsCert), key: readTextFile(tlsKey) };
  try {
    createSecureContext(tls);
  } catch (error) {
    throw new InputError(
      `${tlsCert} and ${tlsKey} are not a PEM certificate and its key: ${messageOf(error)}`,
    );
  }
  return tls;
}

/** The ports of `--listen`. Without any, those that the scenario states, or else the default one. */
function listenersOf({ listen }: ProxyFlags, scenario: MonitoredSystem | undefined): Listener[] {
  if (listen.length > 0) return listen.map(listenerOf);
  const stated = Object.entries(scenario?.system.components ?? {}).flatMap(([component, spec]) =>
    spec.listen ? [{ ...spec.listen, component }] : [],
  );
  const shared = scenario?.system.listen ?? (stated.length > 0 ? undefined : listenerOf('5673'));
  return shared ? [...stated, shared] : stated;
}

export async function proxy(flags: ProxyFlags, signal: AbortSignal): Promise<number> {
  const scenario =
    flags.scenario === undefined
      ? undefined
      : (await import('../simulation/scenario/monitored.js')).loadMonitored(flags.scenario);
  const stated = await settingsFrom(flags, {
    system: flags.system ?? scenario?.system.name,
    systemVersion: scenario?.system.version,
    lifecycleKey: flags.key,
    sampleOneIn: flags.sampleOneIn,
    upstreamUrl: flags.upstream,
    metricsPort: flags.metricsPort,
  });
  const settings = { ...stated, brokerUrl: stated.brokerUrl || stated.upstreamUrl };
  if (settings.brokerUrl === '')
    throw new InputError('The proxy needs a broker to pass connections to: give --broker.');
  const problem = settings.lifecycleKey && expressionProblem(settings.lifecycleKey, messageVariableTypes);
  if (problem) throw new InputError(`--key: ${problem}`);
  const plan: ProxyPlan =
    flags.plan === undefined
      ? {
          listeners: listenersOf(flags, scenario),
          dependencies: [],
          keys: [],
        }
      : (JSON.parse(readTextFile(flags.plan)) as ProxyPlan);

  const upstreamUrl = settings.upstreamUrl || settings.brokerUrl;
  const stop = await startProxy({
    settings,
    rules: scenario && { ...scenario.rules, key: scenario.rules.key ?? settings.lifecycleKey },
    upstreamUrl,
    ...plan,
    nameBy: flags.nameBy,
    tls: tlsOf(flags),
  });
  if (!signal.aborted) await once(signal, 'abort');
  await stop();
  return 0;
}
