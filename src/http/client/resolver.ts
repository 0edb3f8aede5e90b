import { formatAddress, parseAddress } from '../../common/address.ts';
import { RangeMap } from '../../common/range-map.ts';
import { detach } from '../../common/text.ts';
import { warn } from '../../common/warning.ts';
import { type Proxies, rangesOf, UNIX_PEER } from '../../options/addresses.ts';
import type { PolicyDefinition } from '../../options/policy.ts';
import { type Client, LONGEST_PEER, parseClient } from '../../policy/client.ts';
import type { ClientOptions } from '../options.ts';
import { LOST_PEER, type RequestReader } from '../request.ts';
import { walkHops } from './forwarded.ts';

const MAX_REMEMBERED = 20_000;

const PRIVATE_RANGES = RangeMap.of(rangesOf('private'));

/** The shared address space of RFC 6598, which Tailscale and many Kubernetes clusters use. */
const SHARED_RANGES = RangeMap.of(rangesOf('100.64.0.0/10'));

const FORWARDING_HEADERS = ['x-forwarded-for', 'forwarded', 'x-real-ip'];

/** Tells who sent a request: the socket's peer or, behind trusted proxies, the nearest hop that is not one of them. */
export class ClientResolver<Req> {
  private readonly ipv6Prefix: number;
  /** Where trusted proxies name the client, in lower case. */
  readonly header: string;
  private readonly reader: RequestReader<Req>;
  private readonly proxies: Proxies | undefined;
  private readonly proxyRanges: RangeMap;
  private readonly ownAddress: ClientOptions<Req>['address'];
  /** IPv6 is slow to read and to write, and a dual-stack listener spells even IPv4 that way. */
  private readonly remembered = new Map<string, Client>();
  private hasWarnedOfProxy = false;
  private hasWarnedOfNoAddress = false;
  private requests = 0;

  constructor({ ipv6Prefix, trustedProxies, addressHeader, address }: PolicyDefinition, reader: RequestReader<Req>) {
    this.reader = reader;
    this.ipv6Prefix = ipv6Prefix;
    this.proxies = trustedProxies;
    this.proxyRanges = RangeMap.of(trustedProxies?.ranges ?? []);
    this.header = addressHeader ?? FORWARDING_HEADERS[0];
    this.ownAddress = address as ClientOptions<Req>['address'];
  }

  /** Undefined if there is no address, and `LOST_PEER` if there was one. */
  resolve(request: Req): Client | undefined | typeof LOST_PEER {
    const peer = this.peerOf(request);
    if (peer === LOST_PEER) return LOST_PEER;
    let client = peer === undefined ? undefined : this.parse(peer);
    const { proxies, header } = this;
    if (!proxies) {
      // Once a thousand requests have shown no proxy, a sample is enough.
      if (client && !this.hasWarnedOfProxy && (++this.requests < 1000 || this.requests % 100 === 0))
        this.warnOfUntrustedProxy(request, client);
    } else if (this.trusts(peer, client)) {
      // A hop that is no address ends the walk, and the proxy that reported it is counted.
      walkHops(header, this.reader.header(request, header) ?? '', (text) => {
        const hop = this.parse(text);
        client = hop ?? client;
        return hop !== undefined && this.proxyRanges.find(hop.address) === true;
      });
    }
    return client;
  }

  get hasTrustedProxies(): boolean {
    return this.proxies !== undefined;
  }

  isFromTrustedProxy(request: Req): boolean {
    return this.trusts(this.peerOf(request));
  }

  /** Whether a connection's peer is a trusted proxy. */
  trusts(peer: string | undefined, client = peer && this.proxies ? this.parse(peer) : undefined): boolean {
    const { proxies } = this;
    if (!proxies) return false;
    if (client) return this.proxyRanges.find(client.address) === true;
    return peer === UNIX_PEER ? proxies.overUnixSocket : peer === undefined && proxies.onPlatform;
  }

  /** Says once why requests are being refused for want of an address. */
  warnOfNoAddress(): void {
    const fix = `Behind a proxy on a Unix socket, set trustedProxies: ['unix']. Elsewhere set address, trustedProxies: ['platform'] or another key.`;
    if (this.hasWarnedOfNoAddress) return;
    this.hasWarnedOfNoAddress = true;
    warn('WEIRGATE_NO_ADDRESS', `A request has no client address, so rules that count by 'ip' refuse it. ${fix}`);
  }

  private peerOf(request: Req): string | undefined {
    return this.ownAddress ? this.ownAddress(request)?.trim() || undefined : this.reader.peer(request);
  }

  private parse(text: string): Client | undefined {
    if (text.length > LONGEST_PEER) return undefined;
    if (!text.includes(':')) {
      const address = parseAddress(text);
      return address === undefined ? undefined : { address, key: detach(text) };
    }
    let client = this.remembered.get(text);
    if (!client && (client = parseClient(text, this.ipv6Prefix))) {
      if (this.remembered.size === MAX_REMEMBERED) this.remembered.clear();
      this.remembered.set(detach(text), client);
    }
    return client;
  }

  private warnOfUntrustedProxy(request: Req, { address }: Client): void {
    const name = FORWARDING_HEADERS.find((header) => this.reader.header(request, header) !== undefined);
    const isPrivate = PRIVATE_RANGES.find(address);
    if (name === undefined || !(isPrivate || SHARED_RANGES.find(address))) return;
    const peer = formatAddress(address);
    // Under forward-auth, the proxy itself may have put the client there.
    if (this.reader.header(request, name) === peer) return;
    const fix = `If that is your proxy, set trustedProxies: ['${peer}'] (or '${isPrivate ? 'private' : '100.64.0.0/10'}'); until then all its clients count as one.`;
    this.hasWarnedOfProxy = true;
    warn('WEIRGATE_UNTRUSTED_PROXY', `${peer} sent the header ${name}, which is ignored. ${fix}`);
  }
}
