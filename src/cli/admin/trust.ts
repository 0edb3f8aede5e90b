import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { TLSSocket } from 'node:tls';
import { Agent, buildConnector, setGlobalDispatcher } from 'undici';
import { CliError } from '../conventions.ts';

function fingerprintOf(file: string): string {
  const pem = readFileSync(file);
  try {
    return new X509Certificate(pem).fingerprint256;
  } catch {
    throw new CliError(`admin.tls.cert: ${file} holds no certificate`);
  }
}

/**
 * Has `fetch` accept the certificate in this file, and no other. A command reaches its server by address, which the
 * certificate seldom names, and the issuer may be private.
 */
export function trustOnly(file: string): void {
  const fingerprint256 = fingerprintOf(file);
  // A resumed session shows no certificate.
  const connector = buildConnector({ rejectUnauthorized: false, maxCachedSessions: 0 });
  const connect: buildConnector.connector = (options, done) =>
    connector(options, (error, socket) => {
      if (error) return done(error, null);
      if ((socket as TLSSocket).getPeerCertificate().fingerprint256 === fingerprint256) return done(null, socket);
      socket.destroy();
      done(new Error(`the server does not have the certificate in ${file}`), null);
    });
  setGlobalDispatcher(new Agent({ connect }));
}
