import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';

const DIST = new URL('../../dist/esm/', import.meta.url).href;

/**
 * Runs `code` in another Node process, with the built `createLimiter` and `redisStore` in scope, `say(value)` to
 * answer `next()`, and `await go()` to wait for `go()`.
 */
export function runProcess(code: string, ...flags: string[]) {
  const prelude = `
    import { once } from 'node:events';
    import { createLimiter, memoryStore } from '${DIST}index.js';
    import { redisStore } from '${DIST}redis.js';
    const say = (value) => console.log(JSON.stringify(value));
    const go = () => once(process.stdin, 'data');`;
  const child = spawn(process.execPath, [...flags, '--input-type=module', '-e', prelude + code], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  onTestFinished(() => void child.kill('SIGKILL'));
  return {
    child,
    exited: new Promise((resolve) => child.once('exit', resolve)),
    next: async () => JSON.parse((await lines.next()).value),
    go: () => child.stdin.write('go'),
  };
}
