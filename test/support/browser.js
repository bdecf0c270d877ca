import { readFileSync } from 'node:fs';
import { chromium } from 'playwright-core';
import { findProgram } from '#dist/simulation/testbed/broker/installation.js';
import { eventually, startEventsim } from './cli.js';
import { folderWith } from './files.js';

export function launchBrowser() {
  const executablePath =
    process.env.CHROMIUM ??
    ['chromium', 'chromium-browser', 'google-chrome'].map((name) => findProgram(name)).find(Boolean);
  if (!executablePath)
    throw new Error('These tests need Chromium: sudo apt-get install chromium, or set CHROMIUM to its path');
  return chromium.launch({
    executablePath,
    args: ['--disable-background-networking', '--disable-component-update', '--disable-sync'],
  });
}

/** `errors` fills with what the page logs as an error, or throws. */
export async function pageAt(browser, url, viewport = { width: 1500, height: 1000 }) {
  const page = await browser.newPage({ viewport });
  const errors = [];
  page.setDefaultTimeout(60_000);
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  page.on('pageerror', (error) => errors.push(error.message));
  await page.goto(url);
  const press = (name) => page.getByRole('button', { name, exact: true }).click();
  const within = (name) => page.getByRole('region', { name, exact: true });
  const tile = (name) =>
    page
      .locator('.tiles div')
      .filter({ has: page.getByText(name, { exact: true }) })
      .locator('dd');
  async function download(name) {
    const [file] = await Promise.all([page.waitForEvent('download'), page.getByText(name).click()]);
    return readFileSync(await file.path(), 'utf8');
  }
  /** Looks a key up, and gives the text of the answer once it has this in it. */
  async function lookUp(key, awaited) {
    await page.getByLabel('Look up a key').fill(key);
    await page.keyboard.press('Enter');
    await page.getByRole('dialog').getByText(awaited).first().waitFor();
    const text = await page.getByRole('dialog').textContent();
    await page.keyboard.press('Escape');
    await page.waitForFunction(() => !location.hash.includes('trace='));
    return text;
  }
  /** Fills the fault form in, with its further options opened, and sends it. */
  async function inject(kind, fields = {}) {
    await page.selectOption('select[name=kind]', kind);
    await page.locator('.inject details').evaluate((details) => (details.open = true));
    for (const [name, value] of Object.entries(fields))
      await page.locator(`.inject [name$="-${name}"]`).fill(value);
    await press('Inject');
  }
  return { page, errors, press, within, tile, download, lookUp, inject };
}

/** A command that serves the console, on a free port. */
export async function startConsole(args, { cwd = folderWith(), env } = {}) {
  const started = startEventsim([...args, '--port', '0'], { cwd, env });
  let address;
  await eventually(
    () =>
      (address = /The console is at (\S+)/.exec(started.output.stderr)?.[1]) !== undefined ||
      started.child.exitCode !== null,
  );
  if (!address) throw new Error(started.output.stderr);
  return { ...started, address, stop: () => (started.child.kill('SIGINT'), started.done) };
}

/** Gives a suite a browser. What a test opens, serves or passes to `defer` is closed after it. */
export function useBrowser() {
  let browser, closers;
  before(async () => (browser = await launchBrowser()));
  beforeEach(() => (closers = []));
  afterEach(async () => {
    for (const context of browser.contexts()) await context.close();
    for (const close of closers.reverse()) await close();
  });
  after(() => browser?.close());
  return {
    open: (url, viewport) => pageAt(browser, url, viewport),
    defer: (close) => closers.push(close),
    served: async (...args) => {
      const own = await startConsole(...args);
      closers.push(own.stop);
      return own;
    },
  };
}
