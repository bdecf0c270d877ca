import { stringify } from 'yaml';
import { Detector } from '#dist/tool/situations/detector.js';
import { parseRuleSet } from '#dist/tool/situations/rule-set.js';
import { eventually, startEventsim } from './cli.js';
import { folderWith } from './files.js';

export const ruleSet = (file) =>
  parseRuleSet(stringify(file, { aliasDuplicateObjects: false }), 'rules.yaml');

export function detectorFor(file, state) {
  const found = [];
  const detector = new Detector(
    ruleSet(file),
    { situation: (situation) => found.push(situation), late() {}, overflowed() {} },
    state,
  );
  const feed = (events) => events.forEach((event) => detector.take('events', JSON.stringify(event), 0));
  return { detector, found, feed };
}

/** The situations in these events. With no `until`, open tumbling windows are reported too. */
export function detect(file, events, until) {
  const { detector, found, feed } = detectorFor(file);
  feed(events);
  detector.finish(until);
  return found;
}

export const jsonLines = (text) =>
  text
    .split('\n')
    .slice(0, -1)
    .filter((line) => line.startsWith('{'))
    .map((line) => JSON.parse(line));

/** `eventsim detect rules.yaml`, once it is ready. */
export async function startDetector(
  file,
  { args = [], cwd = folderWith({ 'rules.yaml': typeof file === 'string' ? file : stringify(file) }) } = {},
) {
  const { child, output, done } = startEventsim(['detect', 'rules.yaml', '--data-dir', 'data', ...args], {
    cwd,
  });
  const logged = () => jsonLines(output.stderr);
  await eventually(() => child.exitCode !== null || logged().some(({ ports }) => ports));
  if (child.exitCode !== null) throw new Error(output.stderr);
  const stop = (signal) => (child.kill(signal), done);
  return {
    ...logged().find(({ ports }) => ports),
    cwd,
    pid: child.pid,
    output,
    stop,
    found: () => jsonLines(output.stdout),
  };
}
