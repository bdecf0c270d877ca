import { expect } from 'chai';
import { loadSettings } from '#dist/runtime/settings.js';

describe('settings', () => {
  it('come from a flag, then a variable, then the file', () => {
    const [file, env] = [
      { port: 1, host: 'file', system: 'file' },
      { EVENTSIM_PORT: '2', EVENTSIM_HOST: 'env' },
    ];
    expect(loadSettings({ port: 3 }, file, env)).to.include({ port: 3, host: 'env', system: 'file' });
  });

  it('are refused by name', () => {
    expect(() => loadSettings({}, { prot: 1 }, {})).to.throw(/prot/);
    expect(() => loadSettings({}, {}, { EVENTSIM_HEARTBEAT_INTERVAL: '5' })).to.throw(
      /heartbeatInterval: must be a duration/,
    );
  });
});
