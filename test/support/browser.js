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
export async function pageAt(browser, url) {
  const page = await browser.newPage({ viewport: { width: 1500, height: 1000 } });
  const errors = [];
  page.setDefaultTimeout(60_000);
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  page.on('pageerror', (error) => errors.push(error.message));
  await page.goto(url);
  const press = (name) => page.getByRole('button', { name, exact: true }).click();
  const within = (name) => page.getByRole('region', { name, exact: true });
  return { page, errors, press, within };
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
