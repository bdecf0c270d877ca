import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'chai';
import { program } from '#dist/cli/program.js';
import { eventsim } from '../support/cli.js';
import { root } from '../support/files.js';
import { pages } from '../support/manual.js';

const anchorsOf = (text) =>
  [...text.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

describe('the manual', () => {
  it('has no link to a page or a heading that is missing', () => {
    const broken = [...pages].flatMap(([page, text]) =>
      [...text.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)]
        .filter(([, file, anchor]) => {
          const target = file === '' ? page : join(dirname(page), file);
          return (
            !existsSync(join(root, target)) || (anchor && !anchorsOf(pages.get(target)).includes(anchor))
          );
        })
        .map(([link]) => `${page}: ${link}`),
    );
    expect(broken).to.deep.equal([]);
  });

  it('lists every page in the README, and names every command and flag', () => {
    const all = [...pages.values()].join('\n');
    for (const page of [...pages.keys()].slice(1)) expect(pages.get('README.md')).to.include(`](${page})`);
    for (const command of program.commands) {
      expect(pages.get('docs/reference/commands.md')).to.include(`eventsim ${command.name()}`);
      const flags = command.options.filter(({ hidden }) => !hidden).map(({ long }) => long);
      expect(flags.filter((flag) => !new RegExp(`${flag}(?![\\w-])`).test(all))).to.deep.equal([]);
    }
  });
});

describe('--help', () => {
  for (const command of program.commands) {
    it(`has an example of ${command.name()}, with flags that it takes`, async () => {
      const { code, stdout } = await eventsim([command.name(), '--help']);
      const [, name, rest] = /\nExample:\n {2}eventsim (\w+) (.*)/.exec(stdout);
      const { unknown } = command.parseOptions(rest.match(/'[^']*'|\S+/g));
      expect([code, name, unknown]).to.deep.equal([0, command.name(), []]);
    });
  }
});
