import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { ProgressLine } from '../../src/cli/replay/progress.ts';
import { scratchFolder } from '../support/server.ts';
import { combined, hit } from './logs.ts';

const COMMAND = join(import.meta.dirname, '../../dist/cli/main.js');
const LOG = `${[0, 1, 2].map((second) => combined(hit(second))).join('\n')}\n`;
const CONFIG = 'redis: ${NOT_SET}\nrules: [{ name: api, limit: 2/1m }]';

function run(args: string[], files: Record<string, string | Buffer> = {}, input?: string | Buffer) {
  const cwd = scratchFolder({ 'weirgate.yaml': CONFIG, 'a.log': LOG, ...files });
  const { status, stdout, stderr } = spawnSync(process.execPath, [COMMAND, 'replay', ...args], { cwd, input });
  return {
    status,
    stdout: String(stdout),
    stderr: String(stderr),
    read: (name: string) => readFileSync(join(cwd, name), 'utf8'),
  };
}

test('merges files, gzip and standard input, and needs no Redis', () => {
  const files = { 'b.gz': gzipSync(`${LOG}junk\n`) };
  const { stdout, stderr } = run(['a.log', 'b.gz', '-', '--config', 'weirgate.yaml', '--json'], files, gzipSync(LOG));
  expect(JSON.parse(stdout)).toMatchObject({ requests: 9, allowed: 2, refused: 7, unreadable: 1 });
  expect(stderr).toBe('');
});

test('keeps reader and policy in step through a long log', () => {
  expect(JSON.parse(run(['--json'], {}, LOG.repeat(50_000)).stdout)).toMatchObject({ requests: 150_000, allowed: 2 });
});

test('prints tables and notes', () => {
  const { stdout } = run([], {}, `junk\n${LOG}`);
  expect(stdout).toContain('1 refused (33.3%): 1 over a limit');
  expect(stdout).toMatch(/api +2\/1m +3 +3 +3 +3\/1m +3\/1m/);
  expect(stdout).toContain('standard input:1: not in a known log format');
});

test('takes a log format', () => {
  const { stdout } = run(
    ['--json', '--log-format', '$msec|$remote_addr|$request'],
    {},
    '1772323200|::1|GET / HTTP/2.0',
  );
  expect(JSON.parse(stdout)).toMatchObject({ requests: 1, unreadable: 0 });
});

test('warns of a proxy that is not trusted', () => {
  const { stderr } = run([], {}, combined(hit(0, { client: '192.0.2.1, 10.0.0.2' })));
  expect(stderr).toContain(`set trustedProxies: ['10.0.0.2']`);
});

test('a hostile key stays text', () => {
  const line = combined(hit(0, { target: `/?id=${encodeURIComponent('<i>\x1b[2J\x9b\u202e')}` }));
  const files = { 'weirgate.yaml': 'key: query:id\nlimit: 1/1m', 'a.log': `${line}\n${line}` };
  const { stdout, read } = run(['a.log', '--html', 'a.html'], files);
  expect(stdout).toContain('<i>\\x1b[2J\\x9b\\u{202e}');
  expect(read('a.html')).toContain('&#60;i&#62;\\x1b[2J\\x9b\\u{202e}');
  expect(run(['a.log', '--json'], files).stdout).toContain('<i>\\u001b[2J\\u009b\\u202e');
});

test('an empty log has no requests', () => {
  const { status, stdout, read } = run(['--html', 'a.html'], {}, '');
  expect([status, stdout]).toEqual([0, 'No requests.\n']);
  expect(read('a.html')).not.toContain('NaN');
});

test.each([
  [['a.log', 'b.log'], 'Cannot read b.log: no such file.'],
  [['.'], 'this is a folder'],
  [['weirgate.yaml'], 'No line could be read.'],
  [['--html', 'a.log', 'a.log'], '--html would replace a.log.'],
  [['a.log', '--html', 'no/a.html'], 'its folder is missing'],
  [['a.log', '--log-format', '$remote_addr "$request"'], '--log-format: the format lacks the time'],
  [['a.log', '--log-format', '$msec $remote_addr "$request"'], 'Check that --log-format is the log_format'],
  [['a.log', '--reorder', 'soon'], `--reorder: 'soon' is not a duration`],
])('%j is an error that names its cause', (args, message) => {
  expect(run(args)).toMatchObject({ status: 1, stderr: expect.stringContaining(message) });
});

test('lines far out of order are an error without a stack', () => {
  const lines = Array.from({ length: 20_000 }, (_, second) => combined(hit(-second)));
  expect(run([], {}, lines.join('\n')).stderr).toMatch(/^weirgate: .* too far out of order .*\n$/);
});

test('progress shows once a run is long, and is then wiped', () => {
  const written: string[] = [];
  let now = 0;
  const log = join(scratchFolder({ log: 'x'.repeat(100) }), 'log');
  const line = new ProgressLine([log], { write: (text) => written.push(text) }, () => now);
  for (now of [100, 1000, 1050]) line.show({ requests: 5000, bytesRead: 25 });
  line.clear();
  expect(written).toEqual(['\r\x1b[KReplayed 5,000 requests, 25%, 3 s left', '\r\x1b[K']);
});
