import { once } from 'node:events';
import { createSecureContext } from 'node:tls';
import { type ProxyOptions, startProxy } from '../adapters/proxy/proxy.js';
import { InputError, messageOf } from '../base/errors.js';
import { type Listener, parseAddress, type ProxyPlan } from '../base/addresses.js';
import { messageVariableTypes } from '../base/messages/message-variables.js';
import { quoted } from '../base/text.js';
import { readTextFile } from '../base/files/text-file.js';
import { expressionProblem } from '../base/expressions/expression.js';
import { type CommonOptions, settingsFrom } from './options.js';

export interface ProxyFlags extends CommonOptions {
  listen: string[];
  upstream?: string;
  nameBy: ProxyOptions['nameBy'];
  system?: string;
  key?: string;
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

export async function proxy(flags: ProxyFlags, signal: AbortSignal): Promise<number> {
  const stated = settingsFrom(flags, {
    system: flags.system,
    lifecycleKey: flags.key,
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
          listeners: (flags.listen.length > 0 ? flags.listen : ['5673']).map(listenerOf),
          dependencies: [],
          keys: [],
        }
      : (JSON.parse(readTextFile(flags.plan)) as ProxyPlan);

  const upstreamUrl = settings.upstreamUrl || settings.brokerUrl;
  const stop = await startProxy({
    settings,
    upstreamUrl,
    ...plan,
    nameBy: flags.nameBy,
    tls: tlsOf(flags),
  });
  if (!signal.aborted) await once(signal, 'abort');
  await stop();
  return 0;
}
