import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Option } from '../../scenario/fault-options.js';
import type { ActionView } from '../../render/views.js';
import { call, useGet } from './api.js';
import type { Choice } from './graph.js';
import { Await, ProblemBanner } from './parts.js';

const timing: Record<string, Option> = {
  for: { type: 'duration', description: 'How long it lasts. Without this, until it is stopped' },
  every: { type: 'duration', description: 'Start it again at this interval' },
};

const examples: Partial<Record<Option['type'], string>> = {
  duration: '2s',
  offset: '+5s',
  rate: '10/s',
  size: '10kB',
  byteRate: '20kB/s',
  condition: 'body.total > 100',
};

/** Gives the options of a fault that are already decided by the component or channel that the user clicked. */
function aimed({ options }: ActionView, choice: Choice | undefined): Record<string, string> {
  if (choice === undefined) return {};
  if (typeof choice === 'string') {
    const [name] = Object.entries(options)
      .filter(([key, { type }]) => type === 'component' && key !== 'from')
      .map(([key]) => key);
    return name === undefined ? {} : { [name]: choice };
  }
  return 'from' in options && 'to' in options
    ? { from: choice.from, to: choice.to }
    : 'queue' in options && !('component' in options)
      ? { queue: choice.queue }
      : {};
}

/**
 * Writes the form's values as lines of YAML, which the server reads just as it reads a scenario. Text is quoted, and
 * other values are passed as they were typed.
 */
function written(values: FormData, options: Readonly<Record<string, Option>>, prefix: string): string[] {
  return Object.entries(options).flatMap(([name, { type }]) => {
    const text = (values.get(prefix + name) as string | null) ?? '';
    const isBare =
      ['integer', 'number', 'boolean', 'value'].includes(type) || (type === 'instance' && /^\d+$/.test(text));
    return text.trim() === '' ? [] : [`${JSON.stringify(name)}: ${isBare ? text : JSON.stringify(text)}`];
  });
}

function Field({
  name,
  id,
  option,
  given,
  components,
}: {
  name: string;
  id: string;
  option: Option;
  given: string | undefined;
  components: string[];
}): VNode {
  const { type, description, required, min, max } = option;
  const usual = option.default === undefined ? '' : String(option.default as string | number);
  const choices = type === 'component' ? components : type === 'boolean' ? ['true', 'false'] : option.choices;
  const isNumber = type === 'integer' || type === 'number';
  return (
    <label title={description}>
      <span>{name}</span>
      {choices ? (
        <select name={id} required={required}>
          {(usual === '' ? ['', ...choices] : choices).map((each) => (
            <option selected={each === (given ?? usual)} value={each}>
              {each}
            </option>
          ))}
        </select>
      ) : isNumber ? (
        <input
          name={id}
          type="number"
          step={type === 'number' ? 'any' : 1}
          min={min}
          max={max}
          required={required}
          placeholder={usual}
        />
      ) : (
        <input
          name={id}
          type="text"
          defaultValue={given}
          required={required}
          placeholder={usual || (examples[type] ? `such as ${examples[type]}` : '')}
          autocomplete="off"
        />
      )}
    </label>
  );
}

interface Props {
  path: string;
  choice: Choice | undefined;
  components: string[];
}

function Form({ path, choice, components, actions }: Props & { actions: ActionView[] }): VNode {
  const [kind, setKind] = useState(typeof choice === 'string' ? 'kill' : 'drop');
  const [problem, setProblem] = useState('');
  const offered = actions.filter(
    (each) => choice === undefined || Object.keys(aimed(each, choice)).length > 0,
  );
  const action = offered.find(({ name }) => name === kind) ?? offered[0];
  if (!action) return <ProblemBanner>No fault fits here.</ProblemBanner>;
  const given = aimed(action, choice);
  const isMain = ([name, { required }]: [string, Option]): boolean =>
    !(name in given) &&
    (required === true ||
      ['count', 'percent'].includes(name) ||
      Object.keys(action.options).length <= 3 ||
      (choice === undefined && ['from', 'to'].includes(name)));
  const fields = (options: [string, Option][], prefix: string): VNode[] =>
    options.map(([name, option]) => (
      <Field
        key={`${action.name} ${prefix}${name}`}
        name={name}
        id={prefix + name}
        option={option}
        given={prefix === 'option ' ? given[name] : undefined}
        components={components}
      />
    ));

  function inject(form: HTMLFormElement, { name, options }: ActionView): void {
    const values = new FormData(form);
    const own = written(values, options, 'option ').map((line) => `  ${line}`);
    call(`${path}/faults`, 'POST', [`${name}:`, ...own, ...written(values, timing, '')].join('\n')).then(
      () => setProblem(''),
      (error: Error) => setProblem(error.message),
    );
  }

  return (
    <form
      class="fields"
      onSubmit={(event) => {
        event.preventDefault();
        inject(event.currentTarget, action);
      }}
    >
      <label>
        <span>fault</span>
        <select name="kind" value={action.name} onChange={(event) => setKind(event.currentTarget.value)}>
          {offered.map(({ name }) => (
            <option value={name}>{name}</option>
          ))}
        </select>
      </label>
      <p class="hint">{action.description.replaceAll('`', '')}</p>
      {fields(Object.entries(action.options).filter(isMain), 'option ')}
      <details>
        <summary>More options</summary>
        {fields(
          Object.entries(action.options).filter((each) => !isMain(each)),
          'option ',
        )}
        {fields(Object.entries(timing), '')}
      </details>
      {problem && <ProblemBanner>{problem}</ProblemBanner>}
      <button class="primary">Inject</button>
    </form>
  );
}

/** The form for injecting a fault. Its fields are generated from the options that each action declares. */
export function FaultForm(props: Props): VNode {
  const loaded = useGet<ActionView[]>(`${props.path}/actions`);
  const { choice } = props;
  const key = JSON.stringify(
    typeof choice === 'object' ? [choice.from, choice.to, choice.queue] : (choice ?? null),
  );
  return <Await loaded={loaded}>{(actions) => <Form key={key} {...props} actions={actions} />}</Await>;
}
