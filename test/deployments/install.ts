import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pack, run } from '../support/packed.ts';

type Name = 'oldest' | 'current' | 'toolchains';

const modified = (path: string) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Installs the packages of a folder beside this file, unless they are there, and returns the folder. */
function install(name: Name) {
  const folder = join(import.meta.dirname, name);
  if (modified(join(folder, 'node_modules/.package-lock.json')) < modified(join(folder, 'package-lock.json'))) {
    execFileSync('npm', ['ci', '--ignore-scripts', '--no-audit', '--loglevel=error'], { cwd: folder, stdio: 'pipe' });
  }
  return folder;
}

/** The same, with the packed package among them. Its dependencies are found in the checkout. */
export function installWithPackage(name: Name) {
  const folder = install(name);
  const installed = join(folder, 'node_modules/weirgate');
  rmSync(installed, { recursive: true, force: true });
  mkdirSync(installed);
  run(installed, 'tar', '-xzf', pack(installed), '--strip-components=1');
  return folder;
}

export default function setup() {
  install('oldest');
}
