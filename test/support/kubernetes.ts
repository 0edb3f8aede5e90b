// The parts of Kubernetes that need no container engine.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  chmodSync,
  readFileSync,
  renameSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { Agent, fetch } from 'undici';
import { expect, onTestFinished } from 'vitest';
import { freePort } from './ports.ts';
import { eventually, Program, scratchFolder } from './server.ts';

/** Writes a ConfigMap's files as the kubelet does: into a new folder, to which it then turns the link `..data`. */
export function mountConfigMap(folder: string, data: Record<string, string>) {
  mkdirSync(folder, { recursive: true });
  const version = mkdtempSync(join(folder, '..version'));
  chmodSync(version, 0o755);
  for (const [name, content] of Object.entries(data)) writeFileSync(join(version, name), content);
  symlinkSync(basename(version), join(folder, '..data_tmp'));
  renameSync(join(folder, '..data_tmp'), join(folder, '..data'));
  for (const name in data) if (!existsSync(join(folder, name))) symlinkSync(join('..data', name), join(folder, name));
}

/** Starts a real API server with no nodes. Gives a function that creates an object in the namespace `default`. */
export async function startApiServer() {
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const key = privateKey.export({ type: 'sec1', format: 'pem' });
  const cwd = scratchFolder({ 'tokens.csv': `${token},test,test,system:masters`, 'key.pem': key });
  const [etcdPort, peerPort, port] = [await freePort(), await freePort(), await freePort()];
  const etcd = `http://127.0.0.1:${etcdPort}`;
  const etcdFlags = `--listen-client-urls=${etcd} --advertise-client-urls=${etcd} --listen-peer-urls=http://127.0.0.1:${peerPort}`;
  await new Program('etcd', etcdFlags.split(' '), { cwd }).accepts(etcdPort);
  const flags = `--etcd-servers=${etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port=${port}
    --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24 --cert-dir=. --token-auth-file=tokens.csv
    --service-account-issuer=test --service-account-key-file=key.pem --service-account-signing-key-file=key.pem`;
  const server = new Program('kube-apiserver', flags.split(/\s+/), { cwd });
  onTestFinished(() => void server.child.kill('SIGKILL'));
  await server.accepts(port);

  const dispatcher = await eventually(() => new Agent({ connect: { ca: readFileSync(join(cwd, 'apiserver.crt')) } }));
  onTestFinished(() => dispatcher.destroy());
  async function send(method: string, path: string, value?: object) {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const headers = { authorization: `Bearer ${token}`, 'content-type': type };
    const response = await fetch(`https://127.0.0.1:${port}${path}`, {
      method,
      headers,
      dispatcher,
      body: JSON.stringify(value),
    });
    const body = await response.text();
    return { error: response.ok ? null : body, warning: response.headers.get('warning') };
  }

  await eventually(async () => expect((await send('GET', '/readyz')).error).toBeNull(), 60_000);
  const labels = { 'pod-security.kubernetes.io/warn': 'restricted' };
  await eventually(async () =>
    expect((await send('PATCH', '/api/v1/namespaces/default', { metadata: { labels } })).error).toBeNull(),
  );
  return (object: { apiVersion: string; kind: string }) => {
    const group = object.apiVersion === 'v1' ? '/api/v1' : `/apis/${object.apiVersion}`;
    const plural = object.kind.toLowerCase().replace(/s$/, 'se') + 's';
    return send('POST', `${group}/namespaces/default/${plural}?fieldValidation=Strict&dryRun=All`, object);
  };
}
