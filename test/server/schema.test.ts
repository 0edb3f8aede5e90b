import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { STARTER } from '../../src/cli/starter.ts';
import { parseConfig } from '../../src/server/config/load.ts';
import { ROOT, scratchFolder, weirgate } from '../support/server.ts';

const schema = createRequire(import.meta.url)('weirgate/schema.json');
const fits = new Ajv({ strictTypes: false }).compile(schema);
const read = (path: string) => readFileSync(join(ROOT, path), 'utf8');

const samples = readdirSync(join(ROOT, 'docs'))
  .filter((file) => file.endsWith('.md'))
  .flatMap((file) =>
    [...read(`docs/${file}`).matchAll(/^```yaml\n(?!# \S+\.ya?ml)(.*?)^```/gms)].map(([, text]) => text),
  );

test.each([
  STARTER.replace(/^( *)# (?=- |  \w|redis:|trustedProxies:|allow:|deny:)(?!  listen)/gm, '$1'),
  ...['start', 'forward-auth', 'json-api'].map((name) => read(`examples/${name}.yaml`)),
  ...samples,
  'admin:\nrules:\nmemory: { maxKeys: "${KEYS}" }',
  'redis: { sentinel: { name: a, nodes: ["a:1", { host: b }] }, tls: true }\nlimit: 1/s\nheaders: false',
  'limits: { a: { algorithm: calendar, rate: 1/month, anchor: 2026-01-31 }, b: { rate: 1/s } }\ncost: { a: 2 }',
])('the schema accepts %j', (text) => {
  fits(parse(text));
  expect(fits.errors).toBeNull();
});

test.each([
  'rulez: []',
  'gateway: { listen: 1 }\nlimit: 1/s',
  'rules: [{ name: a, limt: 1/s }]',
  'limit: { rate: 1/s, burst: 5 }',
  'limit: { algorithm: concurrency }',
  'limit: 1/s\nkey: user',
  'limit: 1/s\nban: { after: 0, within: 1m, for: 1m }',
  'limit: 1/s\nmode: dry',
])('the schema refuses %j, as the server does', (text) => {
  expect(fits(parse(text))).toBe(false);
  expect(() => parseConfig(text)).toThrow(/weirgate.yaml:\d+/);
});

test('every setting has a description', () => {
  expect(Object.keys(schema.properties).filter((name) => !schema.properties[name].description)).toEqual([]);
});

test('init points editors to the schema', async () => {
  const cwd = scratchFolder();
  await weirgate(['init'], { cwd }).result();
  const [, location] = /^# yaml-language-server: \$schema=(.+)\n/.exec(
    readFileSync(join(cwd, 'weirgate.yaml'), 'utf8'),
  )!;
  expect(JSON.parse(readFileSync(new URL(location), 'utf8'))).toEqual(schema);
});
