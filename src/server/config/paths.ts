import { statSync } from 'node:fs';
import { dirname, join, parse, resolve } from 'node:path';
import type { TlsConfig } from './schema.ts';

/** A path in a config file starts from that file's folder. */
export function besideConfig(file: string, path: string): string {
  return resolve(dirname(file), path);
}

export function withTlsPaths<Section extends { tls?: TlsConfig }>(
  file: string,
  section?: Section,
): Section | undefined {
  if (!section?.tls) return section;
  return { ...section, tls: { cert: besideConfig(file, section.tls.cert), key: besideConfig(file, section.tls.key) } };
}

/** `weirgate.state` for `weirgate.yaml`. Undefined for a config that has no folder of its own, such as `/dev/stdin`. */
export function defaultStateFile(file: string): string | undefined {
  const { dir, name } = parse(resolve(file));
  return statSync(file).isFile() && !/^\/(dev|proc)(\/(self\/)?fd)?$/.test(dir)
    ? join(dir, `${name}.state`)
    : undefined;
}
