import { orders, run } from './cli.js';
import { fixture } from './files.js';
import { pathWithPython } from './python.js';
import { sink } from './stage.js';

/** A component that runs fixtures/provoking.py. */
export const careless = (words) => ({
  command: `python3 "${fixture('provoking.py')}" ${words}`,
  env: { PATH: pathWithPython() },
});

/** Six events, which end at the component named `sink`. */
export const runSix = (components, { lifecycle, options, ...rest } = {}) =>
  run(
    {
      components: { sink: sink(), ...components },
      workload: orders(6, { template: { id: 'order-${n}', n: '${n}', card: 'visa-4111-1111' } }),
      lifecycle: { key: 'body.id', endsAt: ['sink'], ...lifecycle },
      ...rest,
    },
    options,
  );

export const findingOf = ({ findings }, name) => findings.find(({ symptom }) => symptom === name);

/** Any channel may be slow on a busy machine. */
export const symptomsOf = ({ findings }) =>
  findings.map(({ symptom }) => symptom).filter((symptom) => symptom !== 'slow channel');
