import { invalidOption } from '../../common/errors.ts';

/** The message never shows the value. */
export function readToken(value: unknown): string | undefined {
  if (value === '') return undefined;
  if (typeof value === 'string' && /^[!-~]{1,512}$/.test(value.trim())) return value.trim();
  const problem = 'expected text in quotes: up to 512 ASCII characters and no spaces, as from `openssl rand -hex 24`';
  throw invalidOption(problem);
}
