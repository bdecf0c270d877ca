import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { FaultView, LiveView } from '../../render/views.js';
import { addressOf, call } from './api.js';
import { type Choice, titleOf } from './choice.js';
import { FaultForm } from './fault-form.js';
import { formatCount } from './format.js';
import { Badge, Card, Empty, ProblemBanner } from './parts.js';

interface Props {
  path: string;
  view: LiveView;
  choice: Choice | undefined;
  onChoose: (choice: undefined) => void;
}

const isDone = (state: FaultView['state']): boolean => state === 'over' || state === 'used up';

function Faults({ path, view: { faults, canSave } }: { path: string; view: LiveView }): VNode {
  const [problem, setProblem] = useState('');
  const stop = (id = ''): void =>
    void call(`${path}/faults${id}`, { method: 'DELETE' }).catch((error: Error) => setProblem(error.message));
  const heal = (
    <button onClick={() => stop()} disabled={faults.every(({ state }) => isDone(state))}>
      Heal everything
    </button>
  );
  return (
    <Card title="Faults" name="faults" tools={heal}>
      {faults.length === 0 && <Empty>None yet. Click a component or a channel.</Empty>}
      <ul class="scroll">
        {faults.map(({ id, label, state, fired, problems }) => (
          <li key={id} class={state}>
            <div>
              <strong>{label}</strong>
              <span>{`${state}, fired ${formatCount(fired)}`}</span>
              {problems.map((each) => (
                <ProblemBanner>{each}</ProblemBanner>
              ))}
            </div>
            {!isDone(state) && (
              <button aria-label={`Stop ${label}`} onClick={() => stop(`/${id}`)}>
                Stop
              </button>
            )}
          </li>
        ))}
      </ul>
      {problem && <ProblemBanner>{problem}</ProblemBanner>}
      {canSave && (
        <a class="button" href={addressOf(`${path}/scenario`)} download>
          Save as a scenario
        </a>
      )}
    </Card>
  );
}

/** The form and the list of faults. A choice in the graph moves the focus to the form, and Escape moves it back. */
export function FaultPanel({ path, view, choice, onChoose }: Props): VNode {
  const frame = useRef<HTMLDivElement>(null);
  const cameFrom = useRef<Element | null>(null);
  useLayoutEffect(() => {
    if (!choice) return;
    cameFrom.current = document.activeElement;
    frame.current?.querySelector<HTMLElement>('select[name=kind]')?.focus({ preventScroll: true });
    frame.current?.scrollIntoView({ block: 'nearest' });
  }, [choice]);
  function leave(): void {
    (cameFrom.current as HTMLElement | null)?.focus();
    onChoose(undefined);
  }
  const component = view.graph.nodes.find(({ name }) => choice?.kind === 'component' && name === choice.name);
  const close = choice && (
    <button aria-label="Choose nothing" onClick={leave}>
      ×
    </button>
  );
  return (
    <aside class="stack">
      <div ref={frame} onKeyDown={(event) => event.key === 'Escape' && leave()}>
        <Card title={choice ? titleOf(choice) : 'Inject a fault'} name="inject" tools={close}>
          {component && (
            <ul class="instances">
              {component.instances.map(({ name, state }) => (
                <li>
                  <Badge tone={state} /> {name}
                </li>
              ))}
              {component.violations.map((each) => (
                <li>
                  <Badge tone="violation">violated</Badge> {each}
                </li>
              ))}
            </ul>
          )}
          <FaultForm path={path} choice={choice} graph={view.graph} />
        </Card>
      </div>
      <Faults path={path} view={view} />
    </aside>
  );
}
