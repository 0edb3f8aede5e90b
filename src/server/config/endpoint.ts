import { isIP } from 'node:net';
import { parseAddress } from '../../common/address.ts';
import { show, WeirgateError } from '../../common/errors.ts';

/** Where a listener binds. Port 0 takes a free port. */
export interface Endpoint {
  readonly host: string;
  readonly port: number;
}

const ENDPOINT = /^(?:(?:\[(?<ipv6>[^\]]+)\]|(?<name>[\w.-]*)):)?(?<port>\d{1,5})$/;

/** A port alone means loopback. */
export function readEndpoint(value: unknown): Endpoint {
  const text = typeof value === 'string' || typeof value === 'number' ? String(value).trim() : '';
  const { ipv6, name, port } = ENDPOINT.exec(text)?.groups ?? {};
  const host = ipv6 ?? (name || '127.0.0.1');
  const isHost = isIP(host) !== 0 || (ipv6 === undefined && !/^[\d.]+$/.test(host));
  if (isHost && Number(port) <= 65_535) return { host: host.toLowerCase(), port: Number(port) };
  const fix = `Write a port up to 65535, alone or after a host: 8080, 0.0.0.0:8080 or "[::1]:8080".`;
  throw new WeirgateError('INVALID_OPTION', `${show(value)} is not an address to listen on. ${fix}`);
}

export function isLoopback({ host }: Endpoint): boolean {
  const address = parseAddress(host);
  return host === 'localhost' || address === 1n || (typeof address === 'number' && address >>> 24 === 127);
}

export function formatEndpoint({ host, port }: Endpoint): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Where a program on this machine reaches the listener. */
export function urlOf({ host, port }: Endpoint, isSecure = false): string {
  const reachable = host === '0.0.0.0' ? '127.0.0.1' : host === '::' ? '::1' : host;
  return `${isSecure ? 'https' : 'http'}://${formatEndpoint({ host: reachable, port })}`;
}
