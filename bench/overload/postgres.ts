import { execFileSync } from 'node:child_process';
import { chmodSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../../test/support/ports.ts';

const VERSIONS = '/usr/lib/postgresql';

/** Debian's PostgreSQL, in a scratch folder on a free port. It does not run as root. */
export async function startPostgres() {
  const programs = join(VERSIONS, readdirSync(VERSIONS).at(-1)!, 'bin');
  const folder = mkdtempSync(join(tmpdir(), 'weirgate-postgres-'));
  chmodSync(folder, 0o777);
  function run(program: string, ...args: string[]) {
    const command = [join(programs, program), '-D', join(folder, 'data'), ...args];
    if (process.getuid?.() === 0) command.unshift('runuser', '-u', 'postgres', '--');
    execFileSync(command[0], command.slice(1), { cwd: folder, stdio: 'ignore' });
  }
  const port = await freePort();
  run('initdb', '--auth=trust', '--username=bench', '--no-sync');
  run('pg_ctl', '-o', `-p ${port} -h 127.0.0.1 -k ${folder}`, '-w', 'start');
  return {
    url: `postgres://bench@127.0.0.1:${port}/postgres`,
    stop() {
      run('pg_ctl', '-m', 'immediate', '-w', 'stop');
      rmSync(folder, { recursive: true });
    },
  };
}
