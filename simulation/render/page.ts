import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { redact } from '../../base/secrets.js';

const asset = (name: string): string => readFileSync(new URL(`assets/${name}`, import.meta.url), 'utf8');
const hashOf = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
const redactedJson = (contents: unknown): string =>
  JSON.stringify(contents, (_key, value: unknown) => (typeof value === 'string' ? redact(value) : value));

const packed = ([name, part]: [string, unknown]): string =>
  `<script type="text/plain" id="packed-${name}">${gzipSync(redactedJson(part)).toString('base64')}</script>\n`;

/**
 * Gives a web page as one HTML file, which is allowed to load nothing from elsewhere. Without `contents` it is the
 * console. With them it is a page that needs no server, such as a run's report. `PageContents`, in
 * console/web/main.tsx, lists the contents that a page can show. Each of `largeParts` is compressed, and the page
 * unpacks it when it is needed.
 */
export function pageOf(contents?: object, largeParts: object = {}): string {
  const [script, style] = [asset('main.js'), asset('main.css')];
  const policy = `default-src 'none'; script-src ${hashOf(script)}; style-src ${hashOf(style)}; img-src data:; base-uri 'none'; form-action 'none'`;
  const data = redactedJson(contents ?? null);
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}${contents ? '' : "; connect-src 'self'"}">
<link rel="icon" href="data:,">
<title>EventSim</title>
<style>${style}</style>
</head>
<body>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="run">${data.replaceAll('<', '\\u003c')}</script>
${Object.entries(largeParts).map(packed).join('')}<script type="module">${script}</script>
</body>
</html>
`;
}
