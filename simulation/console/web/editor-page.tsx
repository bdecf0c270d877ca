import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { addressOf, call, type RequestFailure, useGet, useLoaded } from './api.js';
import { BreakingChanges, type Compatibility, isBreaking } from './breaking-changes.js';
import { ClassDiagram, type DiagramView } from './class-diagram.js';
import { discardDraft, type Draft, keepDraft, keptDraft, newDraft } from './drafts.js';
import { Await, Card, Dialog, Empty, ProblemBanner } from './parts.js';
import { useTitle } from './place.js';

interface Stored {
  name: string;
  version: number;
}

type Valid = Compatibility & { isNew: boolean; warnings: string[]; diagram: DiagramView };
/** The answer to a save also says where the metamodel is now. */
type Saved = Valid & { place?: string; remarks?: string[] };
type Refused = { error: RequestFailure };

interface Props {
  /** `NAME/VERSION` of the stored metamodel that is open, or empty for the user's draft. */
  path: string;
  original: Draft;
  stored: Stored[];
  saved: Saved | undefined;
  onSaved: (saved: Saved) => void;
}

const typingMs = 300;

const pathOf = ({ name, version }: Stored): string => `${name}/${version}`;
const labelOf = ({ name, version }: Stored): string => `${name}@${version}`;
const isEcore = ({ source }: Draft): boolean => source.trimStart().startsWith('<');
const linesOf = ({ error }: Refused): string[] => [error.message, ...error.details];

function send<Answer>(draft: Draft, flags: string): Promise<Answer | Refused> {
  if (isEcore(draft) && !/^[1-9]\d{0,5}$/.test(draft.version))
    return Promise.resolve({ error: { message: 'The version must be a whole number from 1.', details: [] } });
  const version = isEcore(draft) ? `&version=${draft.version}` : '';
  return call(`metamodels?${flags}${version}`, { method: 'POST', body: draft.source });
}

function Status({ valid, saved }: { valid: Valid; saved: Saved | undefined }): VNode {
  const label = labelOf(valid);
  if (valid.isNew)
    return isBreaking(valid) ? <BreakingChanges {...valid} /> : <p class="good">{label} is valid.</p>;
  if (!saved?.place || labelOf(saved) !== label) return <p class="good">{label} is stored.</p>;
  return (
    <>
      <p class="good">{`Saved ${label} in ${saved.place}.`}</p>
      <p class="warn">{saved.remarks}</p>
    </>
  );
}

function Editor({ path, original, stored, saved, onSaved }: Props): VNode {
  const area = useRef<HTMLTextAreaElement>(null);
  const [draft, setDraft] = useState(() => keptDraft(path) ?? original);
  const [settled, setSettled] = useState(draft);
  const [failure, setFailure] = useState('');
  const [isAsking, setIsAsking] = useState(false);
  const lastDiagram = useRef<DiagramView | undefined>(undefined);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(draft), typingMs);
    return () => clearTimeout(timer);
  }, [draft]);
  // Tabs share the drafts. One that kept an old text would overwrite the other's work with its next keystroke.
  useEffect(() => {
    const follow = (): void => setDraft(keptDraft(path) ?? original);
    addEventListener('storage', follow);
    return () => removeEventListener('storage', follow);
  }, []);
  const { value: validation, error } = useLoaded(JSON.stringify([stored.length, settled]), () =>
    send<Valid>(settled, 'dryRun=true&force=true'),
  );
  const valid = validation && 'name' in validation && settled === draft ? validation : undefined;
  const problems = validation && 'error' in validation ? linesOf(validation) : error ? [error.message] : [];
  lastDiagram.current = valid?.diagram ?? lastDiagram.current;

  function change(part: Partial<Draft>): void {
    const changed = { ...draft, ...part };
    setDraft(changed);
    setFailure('');
    keepDraft(path, changed);
  }
  function discard(): void {
    if (!confirm('Discard your changes to this metamodel?')) return;
    discardDraft(path);
    setDraft(original);
  }
  async function save(force: boolean): Promise<void> {
    setIsAsking(false);
    const answer = await send<Saved>(draft, `force=${force}`).catch(({ message }: Error) => ({
      error: { message, details: [] },
    }));
    if ('error' in answer) return setFailure(['It was not saved.', ...linesOf(answer)].join(' '));
    if (path !== '') discardDraft(path);
    onSaved(answer);
  }
  function goTo(problem: string): void {
    const lines = draft.source.split('\n').slice(0, Number(/^metamodel:(\d+)/.exec(problem)?.[1] ?? 1));
    const end = lines.join('\n').length;
    area.current?.focus();
    area.current?.setSelectionRange(end - (lines.at(-1)?.length ?? 0), end);
  }

  const tools = (
    <>
      <select
        aria-label="Open a stored metamodel"
        value={path}
        onChange={(event) =>
          (location.hash = ['metamodels', event.currentTarget.value].filter(Boolean).join('/'))
        }
      >
        <option value="">My draft</option>
        {stored.map((each) => (
          <option value={pathOf(each)}>{labelOf(each)}</option>
        ))}
      </select>
      {isEcore(draft) && (
        <label class="check">
          Version{' '}
          <input
            type="text"
            inputMode="numeric"
            size={4}
            value={draft.version}
            onInput={(event) => change({ version: event.currentTarget.value })}
          />
        </label>
      )}
      {path !== '' && draft !== original && <button onClick={discard}>Discard changes</button>}
      <button
        class="primary"
        disabled={!valid?.isNew}
        onClick={() => (valid && isBreaking(valid) ? setIsAsking(true) : void save(false))}
      >
        Save version
      </button>
      {valid && !valid.isNew && (
        <a class="button" href={addressOf(`metamodels/${pathOf(valid)}/package`)} download>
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
          value={draft.source}
          onInput={(event) => change({ source: event.currentTarget.value })}
        />
        <div class="remarks" role="status">
          {problems.map((problem) => (
            <button class="link problem" onClick={() => goTo(problem)}>
              {problem.replace(/^metamodel:(\d+)/, 'Line $1')}
            </button>
          ))}
          {failure ? (
            <ProblemBanner>{failure}</ProblemBanner>
          ) : (
            valid && <Status valid={valid} saved={saved} />
          )}
          {valid?.warnings.map((each) => (
            <p class="hint">{each}</p>
          ))}
        </div>
      </Card>
      <Card title="Diagram">
        {lastDiagram.current ? (
          <ClassDiagram diagram={lastDiagram.current} />
        ) : (
          <Empty>It appears once the metamodel is valid.</Empty>
        )}
      </Card>
      {isAsking && valid && (
        <Dialog title={`Save ${labelOf(valid)}?`} name="question" onClose={() => setIsAsking(false)}>
          <BreakingChanges {...valid} />
          <button class="primary" onClick={() => void save(true)}>
            Save anyway
          </button>
        </Dialog>
      )}
    </div>
  );
}

export function EditorPage({ ids }: { ids: string[] }): VNode {
  const path = ids.slice(0, 2).join('/');
  const [saved, setSaved] = useState<Saved>();
  const { value, error } = useGet<{ items: Stored[] }>(`metamodels?limit=1000#${saved && labelOf(saved)}`);
  const last = useRef(value);
  last.current = value ?? last.current;
  const original = useLoaded(path, async (): Promise<Draft> => {
    if (path === '') return newDraft;
    const { source, version } = await call<Stored & { source: string }>(`metamodels/${path}`);
    return { source, version: String(version) };
  });
  useTitle(path === '' ? 'Metamodels' : `Metamodel ${path.replace('/', '@')}`);
  function onSaved(answer: Saved): void {
    setSaved(answer);
    location.hash = `metamodels/${pathOf(answer)}`;
  }
  return (
    <Await loaded={{ value: last.current, error }}>
      {({ items }) => (
        <Await loaded={original}>
          {(draft) => (
            <Editor key={path} path={path} original={draft} stored={items} saved={saved} onSaved={onSaved} />
          )}
        </Await>
      )}
    </Await>
  );
}
