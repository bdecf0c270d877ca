import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Option } from '../../scenario/fault-options.js';
import type { ActionView, FaultRequest, GraphView } from '../../render/views.js';
import { call, useGet } from './api.js';
import { aimedAt, type Choice, usualFault } from './choice.js';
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

/** The button rests for this long, so that the second click of a double click injects nothing. */
const restMs = 700;

/** The names in the graph that fit an option. */
function namesFor(name: string, { type }: Option, { nodes, edges }: GraphView): string[] {
  if (type === 'component')
    return nodes.flatMap((node) =>
      node.isDependency || (node.isWorkload && name !== 'from') ? [] : node.name,
    );
  if (type === 'instance') return nodes.flatMap(({ instances }) => instances.map((each) => each.name));
  if (name === 'dependency') return nodes.flatMap((node) => (node.isDependency ? node.name : []));
  return name === 'queue' || name === 'leaderOf' ? edges.flatMap(({ queue }) => queue || []) : [];
}

interface FieldProps {
  name: string;
  id: string;
  option: Option;
  given: string | undefined;
  isWrong: boolean;
  graph: GraphView;
}

/** Every field takes text, which the server checks. A number field would pass on `abc` as if it were empty. */
function Field({ name, id, option, given, isWrong, graph }: FieldProps): VNode {
  const { type, description, required } = option;
  const usual = option.default === undefined ? '' : String(option.default as string | number);
  const names = [...new Set(namesFor(name, option, graph))];
  const choices = type === 'component' ? names : type === 'boolean' ? ['true', 'false'] : option.choices;
  const shared = { name: id, 'aria-required': required, 'aria-invalid': isWrong };
  return (
    <label title={description}>
      <span>{name}</span>
      {choices ? (
        <select {...shared}>
          {(usual === '' ? ['', ...choices] : choices).map((each) => (
            <option key={each} selected={each === (given ?? usual)} value={each}>
              {each}
            </option>
          ))}
        </select>
      ) : (
        <input
          {...shared}
          type="text"
          inputMode={type === 'integer' || type === 'number' ? 'decimal' : undefined}
          list={names.length > 0 ? `names-${id}` : undefined}
          defaultValue={given}
          placeholder={usual || (examples[type] ? `such as ${examples[type]}` : '')}
          autocomplete="off"
        />
      )}
      {!choices && (
        <datalist id={`names-${id}`}>
          {names.map((each) => (
            <option value={each} />
          ))}
        </datalist>
      )}
    </label>
  );
}

interface Props {
  path: string;
  choice: Choice | undefined;
  graph: GraphView;
}

function Form({ path, choice, graph, actions }: Props & { actions: ActionView[] }): VNode {
  const [kind, setKind] = useState(usualFault[choice?.kind ?? 'channel']);
  const [problem, setProblem] = useState('');
  const [isBusy, setIsBusy] = useState(false);
  const isSending = useRef(false);
  const more = useRef<HTMLDetailsElement>(null);
  const offered = actions.filter((each) => !choice || Object.keys(aimedAt(choice, each)).length > 0);
  const action = offered.find(({ name }) => name === kind) ?? offered[0];
  if (!action) return <ProblemBanner>No fault fits here.</ProblemBanner>;
  const given = choice ? aimedAt(choice, action) : {};
  const options = Object.entries(action.options);
  const isMain = ([name, { required }]: [string, Option]): boolean =>
    !(name in given) &&
    (required === true ||
      ['count', 'percent'].includes(name) ||
      options.length <= 3 ||
      (['from', 'to'].includes(name) && (!choice || (choice.kind === 'component' && 'from' in given))));
  const fields = (some: [string, Option][], group: 'options' | 'timing'): VNode[] =>
    some.map(([name, option]) => (
      <Field
        key={`${action.name} ${group}-${name}`}
        name={name}
        id={`${group}-${name}`}
        option={option}
        given={group === 'options' ? given[name] : undefined}
        isWrong={problem.split('\n').some((line) => line.startsWith(`${name}: `))}
        graph={graph}
      />
    ));

  async function inject(form: HTMLFormElement, { name, options: own }: ActionView): Promise<void> {
    const values = new FormData(form);
    const typed = (group: string, names: object): Record<string, string> =>
      Object.fromEntries(Object.keys(names).map((each) => [each, values.get(`${group}-${each}`) as string]));
    const body: FaultRequest = {
      kind: name,
      options: typed('options', own),
      timing: typed('timing', timing),
    };
    setIsBusy((isSending.current = true));
    try {
      await call(`${path}/faults`, { method: 'POST', body });
      setProblem('');
      await new Promise((resolve) => setTimeout(resolve, restMs));
    } catch (error) {
      setProblem((error as Error).message);
      if (more.current) more.current.open = true;
    }
    setIsBusy((isSending.current = false));
  }

  return (
    <form
      class="fields"
      onSubmit={(event) => {
        event.preventDefault();
        if (!isSending.current) void inject(event.currentTarget, action);
      }}
    >
      <label>
        <span>fault</span>
        <select
          name="kind"
          value={action.name}
          onChange={(event) => {
            setKind(event.currentTarget.value);
            setProblem('');
          }}
        >
          {offered.map(({ name }) => (
            <option value={name}>{name}</option>
          ))}
        </select>
      </label>
      <p class="hint">{action.description.replaceAll('`', '')}</p>
      {fields(options.filter(isMain), 'options')}
      <details ref={more}>
        <summary>More options</summary>
        {fields(
          options.filter((each) => !isMain(each)),
          'options',
        )}
        {fields(Object.entries(timing), 'timing')}
      </details>
      {problem && <ProblemBanner>{problem}</ProblemBanner>}
      <button class="primary" aria-disabled={isBusy}>
        Inject
      </button>
    </form>
  );
}

/** The form for injecting a fault. Its fields are generated from the options that each action declares. */
export function FaultForm(props: Props): VNode {
  const loaded = useGet<ActionView[]>(`${props.path}/actions`);
  const key = JSON.stringify(props.choice ?? null);
  return <Await loaded={loaded}>{(actions) => <Form key={key} {...props} actions={actions} />}</Await>;
}
