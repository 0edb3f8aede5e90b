// Installs the dependencies unless they are already there, so that `npm test` and `npm start` work in a fresh clone.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (
  !modified('node_modules/typescript') ||
  modified('node_modules/.package-lock.json') < modified('package-lock.json')
) {
  execSync('npm ci --include=dev --ignore-scripts --loglevel=error', { stdio: 'inherit' });
}
