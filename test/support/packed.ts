import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const ROOT = join(import.meta.dirname, '../..');

/** What the command prints. It throws if the command fails. */
export function run(cwd: string, command: string, ...args: string[]) {
  return execFileSync(command, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] }).trim();
}

/** Packs the present build into `folder`, and gives the archive's path. */
export function pack(folder: string) {
  return join(folder, run(ROOT, 'npm', 'pack', '--silent', '--ignore-scripts', '--pack-destination', folder));
}

/** Makes `folder` a project that has these packages and no others. */
export function newProject(folder: string, ...packages: string[]) {
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{ "private": true }');
  run(folder, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...packages);
  return folder;
}

/** The bytes of a project's installed files, and of the disk blocks that they take. */
export function installedSize(project: string) {
  const folder = join(project, 'node_modules');
  const entries = readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((path) =>
    statSync(join(folder, path)),
  );
  return {
    files: entries.reduce((sum, entry) => sum + (entry.isFile() ? entry.size : 0), 0),
    onDisk: entries.reduce((sum, entry) => sum + entry.blocks * 512, 0),
  };
}
