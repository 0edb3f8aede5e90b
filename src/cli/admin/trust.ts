import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { TLSSocket } from 'node:tls';
import { Agent, buildConnector, setGlobalDispatcher } from 'undici';

/**
 * Has `fetch` accept the certificate in this file, and no other. A command reaches its server by address, which the
 * certificate seldom names, and the issuer may be private.
 */
export function trustOnly(file: string): void {
  const { fingerprint256 } = new X509Certificate(readFileSync(file));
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
