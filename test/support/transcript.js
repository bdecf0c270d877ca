const maxCommands = 5;
const maxLength = 1500;
const commands = [];

/** Remembers a command that the present test has started. Its `output` may still grow. */
export function noteCommand(command) {
  commands.push(command);
  if (commands.length > maxCommands) commands.shift();
}

/** Returns the last commands since the previous call. */
export const takeCommands = () => commands.splice(0);

/** Gives the grounds of the verdict if the output is a report, and otherwise the end of the output. */
function gistOf({ stdout, stderr }) {
  try {
    const { verdict, reasons, lifecycles, losses, unknowns, faults } = JSON.parse(stdout);
    if (lifecycles)
      return JSON.stringify({ verdict, reasons, lifecycles, losses, unknowns, faults }).slice(0, maxLength);
  } catch {
    // It is not JSON.
  }
  return (stdout + stderr).slice(-maxLength);
}

/** What the commands printed. A failed assertion on a verdict does not say why the verdict was so, and this does. */
export const transcriptOf = (started) =>
  started
    .map(
      ({ args, cwd, output }) => `\n\n${cwd}$ node ${args.join(' ').slice(0, maxLength)}\n${gistOf(output)}`,
    )
    .join('');
