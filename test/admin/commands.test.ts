import { Command } from 'commander';
import { expect, inject, test } from 'vitest';
import { registerAdminCommands } from '../../src/cli/admin/commands.ts';
import { topView } from '../../src/cli/admin/top.ts';
import { memoryStore } from '../../src/index.ts';
import { freePort } from '../support/ports.ts';
import { eventually, scratchFolder, serve, statuses, weirgate } from '../support/server.ts';
import { openRedis, times, uniquePrefix } from '../support/stores.ts';
import { governed, startApp, TOKEN } from './support.ts';

const rules = [{ name: 'api', key: 'query:id', limit: '2/1h' }] as const;

/** Runs the built command in a folder with this config. */
function commandWith(settings: object, files: Record<string, string> = {}) {
  const cwd = scratchFolder({ 'weirgate.yaml': JSON.stringify(settings), ...files });
  return (...args: string[]) => weirgate(args, { cwd, env: { WEIRGATE_TOKEN: undefined } }).result();
}

const redisWith = (prefix = uniquePrefix()) => ({ url: inject('redisUrl'), prefix, timeout: '10s' });

test('with nothing else running, commands work straight on Redis', async () => {
  const files = { 'good.txt': '# feed\r\n\r\n192.0.2.0/24 # bots\r\n', 'bad.txt': '198.51.100.1\n198.51.100\n' };
  const run = commandWith({ redis: redisWith(), admin: { listen: 1, token: '${UNSET}' }, rules }, files);
  const [ban, good, bad] = await Promise.all([
    run('ban', 'mal\x1b[2Jlory', '--for', '2h', '--reason', 'two\nlines', '--config', 'weirgate.yaml'),
    run('import', 'good.txt'),
    run('import', 'bad.txt'),
  ]);
  expect(ban).toEqual({ code: 0, stdout: 'Banned mal\\x1b[2Jlory for 2h (two\\x0alines).\n', stderr: '' });
  expect(good).toMatchObject({ code: 0, stdout: 'Imported 1 address or range.\n' });
  expect(bad).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('line 2') });

  const [text, json, unban] = await Promise.all([run('bans'), run('bans', '--json'), run('unban', '192.0.2.7')]);
  expect(text.stdout).toMatch(/^mal\\x1b\[2Jlory +key +(1h 59m|2h) +manual +two\\x0alines$/m);
  expect(text.stdout).toMatch(/^192\.0\.2\.0\/24 +address +until lifted +manual +bots$/m);
  expect(JSON.parse(json.stdout).total).toBe(2);
  expect(unban).toMatchObject({ code: 1, stdout: expect.stringContaining('still held by the entry for 192.0.2.0/24') });
});

test('commands govern middleware whose rules the config does not have', async () => {
  const redis = redisWith();
  const get = await startApp({ store: openRedis(redis), rules });
  const run = commandWith({ redis });
  const alice = () => get('/?id=alice');
  await statuses(2, alice);
  await eventually(async () => expect((await run('rules')).stdout).toMatch(/^api +every request +query:id +2\/1h/m));
  expect((await run('inspect', 'alice')).stdout).toMatch(/^api +alice +2\/1h +- +2 +0 +(1h|59m)/m);
  await Promise.all([run('reset', 'alice'), run('quota', 'alice', '3')]);
  await eventually(async () => expect(await alice()).toMatchObject({ status: 200 }));
  expect(await statuses(3, alice)).toEqual([200, 200, 429]);
  await eventually(async () => expect((await run('top')).stdout).toMatch(/^MOST REFUSED.*\nalice +api/m));
});

test('for a config on memory, commands go through the running server', async () => {
  const listen = await freePort();
  const { store } = await serve({ admin: { listen, token: TOKEN }, rules });
  const run = commandWith({ admin: { listen }, rules });
  const [allowed, none, wrong, mistaken] = await Promise.all([
    run('allow', '192.0.2.1', '--key', '--json', '--token', TOKEN),
    run('allowlist'),
    run('allowlist', '--token', 'wrong'),
    run('quota', 'alice', '5', '--rule', 'nope', '--token', TOKEN),
  ]);
  expect(JSON.parse(allowed.stdout)).toMatchObject({ key: '192.0.2.1', kind: 'key', origin: 'manual' });
  expect(store.engine.lists.entries.size).toBe(1);
  expect(none).toMatchObject({ code: 1, stderr: expect.stringContaining('WEIRGATE_TOKEN') });
  expect(wrong).toMatchObject({ code: 1, stderr: expect.stringContaining('does not accept this token') });
  expect(mistaken).toMatchObject({ code: 1, stderr: `weirgate: there is no rule 'nope'. The rules are 'api'.\n` });
});

test('a store or a server that cannot be reached is named', async () => {
  const port = await freePort();
  const configs = [{ rules }, { rules, admin: { listen: port, token: TOKEN } }, { redis: `redis://127.0.0.1:${port}` }];
  const results = await Promise.all(configs.map((settings) => commandWith(settings)('ban', '192.0.2.1')));
  expect(results).toMatchObject(
    ['no admin section', 'Is `weirgate serve` running', `127.0.0.1:${port} is unreachable`].map((cause) => ({
      code: 1,
      stderr: expect.stringContaining(cause),
    })),
  );
});

test('every command has --config, --json and examples in its help', () => {
  const program = new Command('weirgate');
  registerAdminCommands(program);
  expect(program.commands).toHaveLength(16);
  for (const command of program.commands) {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).toMatch(new RegExp(`--config[^]*--json[^]*Examples:\n  weirgate ${command.name()}`));
  }
});

test('top fits its terminal and escapes what clients send', async () => {
  const store = memoryStore();
  const { send, api } = governed(store, { rules });
  await times(120, (index) => send(`/?id=%1b]0;x%07${index % 40}`));
  await store.close();
  const view = topView(await api.statistics({}), 24);
  expect(view).toContain(String.raw`\x1b]0;x\x07`);
  expect(view).not.toMatch(/[^\P{Cc}\n]/u);
  expect(view.split('\n').length).toBeLessThanOrEqual(24);
});

test('ban says what it kept, and which flag gets past a refusal', async () => {
  const run = commandWith({ redis: redisWith(), rules, allow: ['192.0.2.0/28'] });
  await run('ban', '203.0.113.7', '--reason', 'fraud');
  const [again, wide, mistyped, allowed] = await Promise.all([
    run('ban', '203.0.113.7', '--for', '1h'),
    run('ban', '198.51.100.7/2'),
    run('ban', '203.0.113'),
    run('ban', '192.0.2.1'),
  ]);
  expect(again.stdout).toBe(
    'Already banned: 203.0.113.7 until lifted (fraud). That term stays, unless you add --replace.\n',
  );
  expect(wide).toMatchObject({ code: 1, stderr: expect.stringMatching(/1,073,741,824 addresses.*--force/) });
  expect(mistyped).toMatchObject({ code: 1, stderr: expect.stringContaining('If it is a key, add --key.') });
  expect(allowed).toMatchObject({ code: 0, stderr: expect.stringContaining('It has no effect') });
  const insisted = [run('ban', '203.0.113.7', '--for', '1h', '--replace'), run('ban', '198.51.100.7/2', '--force')];
  expect((await Promise.all(insisted)).map(({ stdout }) => stdout)).toEqual([
    'Banned 203.0.113.7 for 1h.\n',
    'Banned 192.0.0.0/2 until lifted.\n',
  ]);
});
