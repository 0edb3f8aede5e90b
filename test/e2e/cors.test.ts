import { createServer } from 'node:http';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { listen } from '../http/support/client.ts';
import { frameworks, serve } from '../http/support/frameworks.ts';
import { onPath } from '../support/redis-binary.ts';

let browser: Browser;

beforeAll(async () => {
  const executablePath = onPath('chromium', 'chromium-browser', 'google-chrome');
  if (!executablePath) throw new Error('Found no Chromium on PATH. Run `sudo apt-get install chromium`.');
  browser = await chromium.launch({ executablePath });
});

afterAll(() => browser?.close());

it.each(Object.entries(frameworks))('a page on another origin reads a refusal from %s', async (_, framework) => {
  const api = await serve(framework, { limit: '1/1h' });
  const site = await listen(createServer((_, response) => response.end('a page')));
  const page = await browser.newPage();
  await page.goto(site.url);
  const seen = await page.evaluate(async (url) => {
    await fetch(url);
    const response = await fetch(url);
    const { title } = (await response.json()) as { title: string };
    return [response.status, title, response.headers.has('retry-after'), response.headers.get('ratelimit-policy')];
  }, api.url);
  expect(seen).toEqual([429, 'Too Many Requests', true, '"default";q=1;w=3600']);
});
