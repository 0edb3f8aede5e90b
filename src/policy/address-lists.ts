import type { Address } from '../common/address.ts';
import { RangeMap } from '../common/range-map.ts';
import type { Engine } from '../engine/engine.ts';
import { entryForAddress } from '../engine/lists/apply-lists.ts';
import type { PolicyDefinition } from '../options/policy.ts';
import type { Client } from './client.ts';

export type Listed = 'allowed' | 'denied' | undefined;

/** A policy's `allow`, `deny` and `trustedProxies`, and how they combine with the lists in its store. */
export class AddressLists {
  private readonly allow: RangeMap;
  private readonly deny: RangeMap;
  private readonly proxies: RangeMap;

  constructor(
    { allow = [], deny = [], trustedProxies }: PolicyDefinition,
    private readonly engine: Engine,
  ) {
    this.allow = RangeMap.of(allow);
    this.deny = RangeMap.of(deny);
    this.proxies = RangeMap.of(trustedProxies?.ranges ?? []);
  }

  /** What `allow` and `deny` say of a client. An allowance, also one made at run time, wins. */
  listed(client: Client | undefined): Listed {
    if (!client) return undefined;
    if (this.allow.size > 0 && this.allow.find(client.address)) return 'allowed';
    if (this.deny.size === 0 || !this.deny.find(client.address)) return undefined;
    // Such a request never reaches the pipeline, and its client may have just been allowed.
    this.engine.remote?.activity.wake();
    return this.hasStoredAllowance(client) ? 'allowed' : 'denied';
  }

  hasStoredAllowance({ address }: Client): boolean {
    return entryForAddress(this.engine.lists, 'allow', address, this.engine.now()) !== undefined;
  }

  /** A trusted proxy's own requests, such as its health checks, pass the automatic ban of a network that it is in. */
  addressForStoredLists({ address, key }: Client): Address | undefined {
    const { engine, proxies } = this;
    if (proxies.size === 0 || engine.lists.entries.size === 0 || !proxies.find(address)) return address;
    const ban = entryForAddress(engine.lists, 'ban', address, engine.now());
    return ban?.rule !== undefined && ban.subject !== key ? undefined : address;
  }
}
