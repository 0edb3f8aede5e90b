import { readFileSync, unwatchFile, watchFile } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { invalidOption } from '../common/errors.ts';
import type { TlsConfig } from './config/schema.ts';

const POLL_MS = 250;

/** The two files are seldom replaced at one stroke, so they are read once neither has changed for this long. */
const QUIET_MS = 500;

export interface Certificate {
  readonly cert: Buffer;
  readonly key: Buffer;
}

/** Throws unless both files can be read, and belong together. */
export function readCertificate(files: TlsConfig, listener: string): Certificate {
  try {
    const certificate = { cert: readFileSync(files.cert), key: readFileSync(files.key) };
    if (certificate.cert.length === 0 || certificate.key.length === 0) throw new Error('one of them is empty');
    createSecureContext(certificate);
    return certificate;
  } catch (error) {
    const { reason, message } = error as Error & { reason?: string };
    const problem = `expected a certificate in ${files.cert} and its unencrypted key in ${files.key}, both in PEM: ${reason ?? message}`;
    throw invalidOption(problem, listener, 'tls');
  }
}

/** Calls `onChange` after the files have changed. Polling also sees a swapped symlink. Gives a function that stops it. */
export function watchCertificate(files: TlsConfig, onChange: () => void): () => void {
  let timer: NodeJS.Timeout | undefined;
  const noteChange = (): void => {
    clearTimeout(timer);
    timer = setTimeout(onChange, QUIET_MS).unref();
  };
  for (const file of [files.cert, files.key]) watchFile(file, { interval: POLL_MS, persistent: false }, noteChange);
  return () => {
    clearTimeout(timer);
    for (const file of [files.cert, files.key]) unwatchFile(file, noteChange);
  };
}
