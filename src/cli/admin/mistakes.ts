// The operations say what is wrong with a subject. Only the command line knows which flag gets past that.
import { createInterface } from 'node:readline/promises';
import { printable } from '../../common/printable.ts';
import { CliError } from '../conventions.ts';

/** For a `WeirgateError` as well as for the server's report of one. */
export function hasCode(error: unknown, code: string): error is Error {
  return error instanceof Error && 'code' in error && error.code === code;
}

export function withKeyHint(error: unknown): unknown {
  return hasCode(error, 'INVALID_ADDRESS')
    ? new CliError(`${printable(error.message)} If it is a key, add --key.`)
    : error;
}

async function confirm(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(es)?$/i.test((await terminal.question(`${question} [y/N] `).catch(() => '')).trim());
  } finally {
    terminal.close();
  }
}

/** Runs `add` again with force if it finds the range very wide, and the operator at the terminal agrees. */
export async function askingIfWide<T>(add: (force?: boolean) => Promise<T>, force: boolean | undefined): Promise<T> {
  try {
    return await add(force);
  } catch (error) {
    if (!hasCode(error, 'WIDE_RANGE')) throw error;
    const isAttended = process.stdin.isTTY && process.stderr.isTTY;
    if (isAttended && (await confirm(`${error.message} Go on?`))) return add(true);
    throw new CliError(isAttended ? 'nothing was changed' : `${error.message} If you mean it, add --force.`);
  }
}
