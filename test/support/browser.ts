import { chromium } from 'playwright-core';
import { onPath } from './redis-binary.ts';

const OFFLINE = ['gpu', 'quic', 'background-networking', 'component-update', 'sync'].map((name) => `--disable-${name}`);

export function launchBrowser() {
  const executablePath = onPath('chromium', 'chromium-browser', 'google-chrome');
  if (!executablePath) throw new Error('Found no chromium on PATH. Run `sudo apt-get install chromium`.');
  return chromium.launch({ executablePath, args: [...OFFLINE, '--no-first-run'] });
}
