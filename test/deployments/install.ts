import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';

const modified = (path: string) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Installs the packages of a folder beside this file, unless they are there, and returns the folder. */
export function install(name: 'oldest' | 'current') {
  const folder = join(import.meta.dirname, name);
  if (modified(join(folder, 'node_modules/.package-lock.json')) < modified(join(folder, 'package-lock.json'))) {
    execFileSync('npm', ['ci', '--ignore-scripts', '--no-audit', '--loglevel=error'], { cwd: folder, stdio: 'pipe' });
  }
  return folder;
}

export default function setup() {
  install('oldest');
}
