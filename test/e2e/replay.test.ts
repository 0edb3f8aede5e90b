import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test, vi } from 'vitest';
import { combined, hit } from '../replay/logs.ts';
import { freePort } from '../support/ports.ts';
import { onPath } from '../support/redis-binary.ts';
import { Program, scratchFolder, weirgate } from '../support/server.ts';

const CONFIG = `rules:
  - { name: user, match: { path: /café }, key: "query:id", limit: 2/1h, mode: shadow }
  - { name: login, limit: 1/1h, countStatuses: [401], mode: shadow }
  - { name: agent, key: "header:user-agent", publicKey: true, limit: 4/1h, mode: shadow }
  - { name: key, key: "header:x-key", limit: 3/1h, mode: shadow }
  - { name: session, key: "cookie:id", limit: 1/1h, mode: shadow }`;

const AGENT = 'a "quoted" \\ agent';

const CUSTOM_FORMAT = String.raw`log_format custom '$time_iso8601\t$remote_addr:$remote_port\t$remote_user\t'
    "$request_method $scheme://$host$request_uri\t$status\t$upstream_addr\t" '$http_user_agent\tkey=$http_x_key';`;

const nginxConfig = (port: number) => `daemon off; pid nginx.pid; error_log stderr; events {}
http {
  ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${use};`).join(' ')}
  log_format json escape=json '{"msec":"$msec","remote_addr":"$remote_addr","request":"$request","status":"$status",'
    '"http_user_agent":"$http_user_agent","http_x_key":"$http_x_key"}';
  ${CUSTOM_FORMAT}
  access_log custom.log custom;
  access_log combined.log combined;
  access_log json.log json;
  server { listen 127.0.0.1:${port}; location / { return 200; } location /login { return 401; } }
}`;

const caddyConfig = (port: number) => `{
  admin off
}
http://127.0.0.1:${port} {
  bind 127.0.0.1
  log {
    output file json.log
  }
  respond /login 401
  respond 200
}`;

function installed(name: string) {
  return onPath(name) ?? expect.fail(`${name} is not on PATH.`);
}

async function replay(cwd: string, ...args: string[]) {
  const command = weirgate(['replay', '--json', ...args], { cwd });
  expect(await command.exited, command.stderr).toBe(0);
  return JSON.parse(command.stdout);
}

test.each([
  ['nginx', 'combined.log', { replayable: false }],
  ['nginx', 'json.log', { refused: 2 }],
  ['nginx', 'custom.log', { refused: 2 }],
  ['caddy', 'json.log', { refused: 2 }],
])('replays what %s writes to %s', async (server, log, byKey) => {
  const port = await freePort();
  const cwd = scratchFolder({ 'weirgate.yaml': CONFIG, 'nginx.conf': nginxConfig(port), Caddyfile: caddyConfig(port) });
  chmodSync(cwd, 0o755);
  const args = server === 'nginx' ? ['-p', cwd, '-c', join(cwd, 'nginx.conf')] : ['run', '--config', 'Caddyfile'];
  const env = { XDG_CONFIG_HOME: cwd, XDG_DATA_HOME: cwd };
  await new Program(installed(server), args, { cwd, env }).accepts(port);
  const headers = { 'user-agent': AGENT, 'x-key': 'k', cookie: 'id=1', authorization: `Basic ${btoa('a [b] "c:d')}` };
  for (const path of ['/café?id=7', '/café?id=7', '/CAFÉ/?id=7', '/login', '/login']) {
    await (await fetch(`http://127.0.0.1:${port}${path}`, { headers })).arrayBuffer();
  }
  await vi.waitFor(() => expect(readFileSync(join(cwd, log), 'utf8').split('\n')).toHaveLength(6), 30_000);

  const flags = log === 'custom.log' ? ['--log-format', CUSTOM_FORMAT] : [];
  expect(await replay(cwd, log, ...flags)).toMatchObject({
    requests: 5,
    unreadable: 0,
    rules: [
      { requests: 3, refused: 1 },
      { requests: 5, refused: 1 },
      { hardestHit: [{ key: AGENT, refused: 1 }] },
      byKey,
      { replayable: false },
    ],
  });
});

test('the page shows plots and hostile text, loads nothing and fits a narrow screen', async () => {
  const key = `</td><script>alert(1)</script><img src=x>"'${'w'.repeat(60)}`;
  const lines = [0, 1, 90].map((second) => combined(hit(second, { target: `/?id=${encodeURIComponent(key)}` })));
  const cwd = scratchFolder({ 'weirgate.yaml': 'key: query:id\nlimit: 1/1m', '<b>.log': `${lines.join('\n')}\njunk` });
  await replay(cwd, '<b>.log', '--html', 'report.html');

  const browser = await chromium.launch({
    executablePath: installed('chromium'),
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'],
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 360, height: 800 } });
  const events: string[] = [];
  page.on('request', (request) => events.push(request.url())).on('console', (message) => events.push(message.text()));
  const url = pathToFileURL(join(cwd, 'report.html')).href;
  await page.goto(url);

  expect(events).toEqual([url]);
  expect(await page.locator('td.long').textContent()).toBe(key);
  expect(await page.locator('script, img, b').count()).toBe(0);
  expect(await page.getByRole('img').count()).toBe(3);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
});
