import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { addressOf, call, type RequestFailure, useGet, useLoaded } from './api.js';
import { ClassDiagram, type DiagramView } from './class-diagram.js';
import { Await, Card, Empty, ProblemBanner } from './parts.js';

interface Stored {
  name: string;
  version: number;
}

type Validation =
  | { error: RequestFailure }
  | (Stored & { isNew: boolean; warnings: string[]; breaks: string[]; diagram: DiagramView });

const starter = `name: sensors
version: 1
extends: eventsim

classes:
  Gateway:
    extends: Endpoint
    contains:
      sensors: Sensor*
  Sensor:
    extends: EPA
    attributes:
      battery: double
    constraints:
      - battery >= 20
`;
const draftKey = 'eventsim draft';
const typingMs = 300;

const pathOf = ({ name, version }: Stored): string => `metamodels/${name}/${version}`;

function Editor({ stored, onSaved }: { stored: Stored[]; onSaved: () => void }): VNode {
  const area = useRef<HTMLTextAreaElement>(null);
  const [draft, setDraft] = useState(() => localStorage.getItem(draftKey) ?? starter);
  const [opened, setOpened] = useState('');
  const [settled, setSettled] = useState(draft);
  const [note, setNote] = useState('');
  const lastDiagram = useRef<DiagramView | undefined>(undefined);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(draft), typingMs);
    return () => clearTimeout(timer);
  }, [draft]);
  const { value: validation, error } = useLoaded(`${stored.length} ${settled}`, () =>
    call<Validation>('metamodels?dryRun=true&force=true', 'POST', settled),
  );
  const valid = validation && 'name' in validation ? validation : undefined;
  const problems =
    validation && 'error' in validation
      ? [validation.error.message, ...validation.error.details]
      : error
        ? [error.message]
        : [];
  lastDiagram.current = valid?.diagram ?? lastDiagram.current;

  function type(text: string): void {
    setDraft(text);
    setNote('');
    setOpened('');
    localStorage.setItem(draftKey, text);
  }
  async function open(path: string): Promise<void> {
    setOpened(path);
    setDraft(
      path === ''
        ? (localStorage.getItem(draftKey) ?? starter)
        : (await call<{ source: string }>(path)).source,
    );
  }
  async function save(): Promise<void> {
    const answer = await call<Validation>(`metamodels?force=${Boolean(valid?.breaks.length)}`, 'POST', draft);
    setNote('error' in answer ? answer.error.message : `Saved ${answer.name}@${answer.version}.`);
    onSaved();
  }
  function goTo(problem: string): void {
    const lines = draft.split('\n').slice(0, Number(/^metamodel:(\d+)/.exec(problem)?.[1] ?? 1));
    const end = lines.join('\n').length;
    area.current?.focus();
    area.current?.setSelectionRange(end - (lines.at(-1)?.length ?? 0), end);
  }
  const tell = (failure: Error): void => setNote(failure.message);

  const tools = (
    <>
      <select
        aria-label="Open a stored metamodel"
        value={opened}
        onChange={(event) => void open(event.currentTarget.value).catch(tell)}
      >
        <option value="">My draft</option>
        {stored.map((each) => (
          <option value={pathOf(each)}>{`${each.name}@${each.version}`}</option>
        ))}
      </select>
      <button
        class="primary"
        disabled={!valid?.isNew || settled !== draft}
        onClick={() => void save().catch(tell)}
      >
        {valid?.breaks.length && valid.isNew ? 'Save anyway' : 'Save version'}
      </button>
      {valid && !valid.isNew && (
        <a class="button" href={addressOf(`${pathOf(valid)}/package`)} download>
          Download package
        </a>
      )}
    </>
  );
  return (
    <div class="pair editor">
      <Card title="Metamodel" tools={tools}>
        <textarea
          ref={area}
          aria-label="Source"
          spellcheck={false}
          wrap="off"
          value={draft}
          onInput={(event) => type(event.currentTarget.value)}
        />
        <div class="remarks" role="status">
          {problems.map((problem) => (
            <button class="link problem" onClick={() => goTo(problem)}>
              {problem.replace(/^metamodel:(\d+)/, 'Line $1')}
            </button>
          ))}
          {valid?.breaks.map((each) => (
            <ProblemBanner>{each}</ProblemBanner>
          ))}
          {valid?.warnings.map((each) => (
            <p class="hint">{each}</p>
          ))}
          <p class={valid ? 'good' : ''}>
            {note || (valid && `${valid.name}@${valid.version} is ${valid.isNew ? 'valid' : 'stored'}.`)}
          </p>
        </div>
      </Card>
      <Card title="Diagram">
        {lastDiagram.current ? (
          <ClassDiagram diagram={lastDiagram.current} />
        ) : (
          <Empty>It appears once the metamodel is valid.</Empty>
        )}
      </Card>
    </div>
  );
}

export function EditorPage(): VNode {
  const [saves, setSaves] = useState(0);
  const { value, error } = useGet<{ items: Stored[] }>(`metamodels?limit=1000#${saves}`);
  const last = useRef(value);
  last.current = value ?? last.current;
  return (
    <Await loaded={{ value: last.current, error }}>
      {({ items }) => <Editor stored={items} onSaved={() => setSaves(saves + 1)} />}
    </Await>
  );
}
