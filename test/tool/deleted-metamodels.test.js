import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { checkpointOf, replay } from '#dist/tool/durable/records.js';
import { MetamodelFolder } from '#dist/tool/model/metamodels/folder.js';
import { Metamodels } from '#dist/tool/model/metamodels/metamodels.js';
import { freshBroker } from '../support/broker.js';
import { eventually } from '../support/cli.js';
import { fixture, folderWith } from '../support/files.js';
import { startTool } from '../support/tool.js';

const notes = 'name: notes\nclasses: { Note: { attributes: { text: string } } }';
const filesIn = (dataDir) => readdirSync(join(dataDir, 'metamodels')).toSorted();

describe('a deleted metamodel', () => {
  describe('in a replay', () => {
    const all = ['boards@1.json', 'notes@1.json', 'notes@2.json'];
    function withFolderOfReleaseOne() {
      const dataDir = folderWith();
      cpSync(fixture('release-1/metamodels'), join(dataDir, 'metamodels'), { recursive: true });
      return { dataDir, metamodels: new Metamodels(new MetamodelFolder(dataDir)), all: [] };
    }
    const checkpoint = (systems) => [...checkpointOf(systems, 0)];
    async function takingOver(records) {
      const systems = withFolderOfReleaseOne();
      await replay(systems, records, undefined, () => true);
      return systems;
    }
    const deleteBoards = ({ metamodels }) => metamodels.remove(metamodels.versionsOf('boards'), []);

    it('goes from a stale folder when only a checkpoint is left, and from the next one too', async () => {
      const active = withFolderOfReleaseOne();
      deleteBoards(active);
      const second = await takingOver(checkpoint(active));
      const third = await takingOver(checkpoint(second));
      expect([second, third].map(({ dataDir }) => filesIn(dataDir))).to.deep.equal([
        all.slice(1),
        all.slice(1),
      ]);
      expect(third.metamodels.find('boards')).to.equal(undefined);
    });

    it('stays if it was uploaded again', async () => {
      const active = withFolderOfReleaseOne();
      const [boards] = active.metamodels.saved.kept;
      deleteBoards(active);
      const deletion = checkpoint(active);
      active.metamodels.add(boards);
      const second = await takingOver([...deletion, ...checkpoint(active)]);
      expect(filesIn((await takingOver(checkpoint(second))).dataDir)).to.deep.equal(all);
    });

    it('is remembered if the records of release 1 show its deletion', async () => {
      const { kept } = withFolderOfReleaseOne().metamodels.saved;
      const second = await takingOver(
        [kept, kept.slice(1)].map((own) => ({ kind: 'metamodels', atMs: 0, kept: own })),
      );
      expect(filesIn((await takingOver(checkpoint(second))).dataDir)).to.deep.equal(all.slice(1));
    });

    it('is told from one that the state never had', async () => {
      const { dataDir } = await takingOver([{ kind: 'metamodels', atMs: 0, kept: [] }]);
      expect(filesIn(dataDir)).to.deep.equal(all);
    });
  });

  describe('among Tools', () => {
    const tools = [];
    afterEach(() => Promise.all(tools.splice(0).map((tool) => tool.stop('SIGKILL'))));
    const start = async (url, options) => tools[tools.push(await startTool(url, options)) - 1];
    async function statusAt(tool) {
      await eventually(() => tool.output.stderr.includes('the active Tool'));
      return (await tool.call('GET', '/metamodels/notes')).status;
    }

    it('comes back neither with a standby nor with a restart, but does when it is given again', async () => {
      const url = await freshBroker();
      const args = ['--metamodel', join(folderWith({ 'notes.yaml': notes }), 'notes.yaml')];
      const first = await start(url, { args });
      expect(await statusAt(first)).to.equal(200);
      const stale = folderWith();
      cpSync(first.dataDir, stale, { recursive: true });
      const standby = await start(url, { args });
      expect((await first.call('DELETE', '/metamodels/notes')).status).to.equal(200);

      await first.stop('SIGKILL');
      expect([await statusAt(standby), filesIn(standby.dataDir)]).to.deep.equal([404, []]);
      await standby.stop('SIGKILL');
      const restarted = await start(url, { dataDir: stale });
      expect([await statusAt(restarted), filesIn(stale)]).to.deep.equal([404, []]);
      await restarted.stop('SIGKILL');

      const given = await start(url, { args });
      expect(await statusAt(given)).to.equal(200);
      await given.stop();
      expect(await statusAt(await start(url))).to.equal(200);
    });
  });
});
