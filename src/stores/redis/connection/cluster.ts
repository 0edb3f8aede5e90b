import type { ConnectionOptions } from 'node:tls';
import type { RedisOptions } from 'ioredis';
import { slotOf, TAGS } from '../keyspace.ts';
import { describeServer, tlsForPeer } from './client.ts';
import { plainRequest, type RedisRequest } from './command.ts';
import type { Failure } from './failure.ts';
import { Link, type LinkOwner } from './link.ts';
import type { Topology } from './topology.ts';

const MAX_REDIRECTIONS = 8;
const REFRESH_EVERY_MS = 250;

type SlotRange = [first: number, last: number, primary: [host: string | null, port: number]];

/**
 * A link to each master that holds a shard. ioredis's own Cluster client is not used: it waits out TRYAGAIN for as
 * long as a slot migrates, and cannot tell which shard failed or whether a failed command was sent.
 */
export class Cluster implements Topology {
  links: Link[] = [];
  readonly discovered: Promise<void>;
  private readonly byName = new Map<string, Link>();
  private readonly byShard: Link[];
  private readonly timer: NodeJS.Timeout;
  private isRefreshing = false;
  private isClosed = false;

  constructor(
    private readonly seeds: RedisOptions[],
    private readonly owner: LinkOwner,
  ) {
    const first = this.linkTo(seeds[0]);
    this.byShard = TAGS.map(() => first);
    this.discovered = this.refresh();
    this.timer = setInterval(() => {
      if (this.links.some((link) => link.failure)) void this.refresh();
      else if (this.byName.size > this.links.length && !this.isRefreshing) this.closeSpareLinks();
    }, REFRESH_EVERY_MS);
  }

  linkFor(shard: number): Link {
    return this.byShard[shard];
  }

  shardsToProbe(link: Link): number[] {
    return [Math.max(0, this.byShard.indexOf(link))];
  }

  async send(shard: number, request: RedisRequest): Promise<unknown> {
    let link = this.byShard[shard];
    for (let hops = 0, isAsking = false; ; hops++) {
      try {
        return await link.send(request, isAsking);
      } catch (error) {
        const [, kind, host, port] = /^(MOVED|ASK) \d+ (.*):(\d+)$/.exec((error as Failure).reply ?? '') ?? [];
        if (!kind || hops === MAX_REDIRECTIONS || this.isClosed) throw error;
        link = this.linkToPeer(link, host, Number(port));
        isAsking = kind === 'ASK';
        if (!isAsking && this.byShard[shard] !== link) this.assign(this.byShard.with(shard, link));
      }
    }
  }

  close(): void {
    this.isClosed = true;
    clearInterval(this.timer);
    for (const link of this.byName.values()) link.close();
  }

  private linkTo(server: RedisOptions): Link {
    const name = describeServer(server);
    if (!this.byName.has(name)) this.byName.set(name, new Link(server, this.owner));
    return this.byName.get(name)!;
  }

  /** A node that names no host means its own. */
  private linkToPeer(informant: Link, host: string | null, port: number): Link {
    const [seed] = this.seeds;
    const name = host || informant.client.options.host!;
    return this.linkTo({
      ...seed,
      host: name,
      port,
      tls: seed.tls && tlsForPeer(name, seed.host, seed.tls as ConnectionOptions),
    });
  }

  /** Takes the first answer from any node that is up, and from the seeds as well if none is. */
  private async refresh(): Promise<void> {
    if (this.isRefreshing) return;
    this.isRefreshing = true;
    if (this.links.every((link) => link.failure)) for (const seed of this.seeds) this.linkTo(seed);
    const answer = await Promise.any([...this.byName.values()].map((link) => this.askForSlots(link))).catch(() => {});
    this.isRefreshing = false;
    if (this.isClosed) return;
    this.assign(
      this.byShard.map((link, shard) => {
        const range = answer?.ranges.find(([first, last]) => first <= slotOf(shard) && slotOf(shard) <= last);
        return range ? this.linkToPeer(answer!.link, range[2][0], range[2][1]) : link;
      }),
    );
  }

  private async askForSlots(link: Link): Promise<{ link: Link; ranges: SlotRange[] }> {
    return { link, ranges: (await link.send(plainRequest('cluster', 'slots'))) as SlotRange[] };
  }

  private assign(byShard: Link[]): void {
    byShard.forEach((link, shard) => (this.byShard[shard] = link));
    this.links = [...new Set(byShard)];
    for (const link of this.links) this.owner.changed(link);
  }

  private closeSpareLinks(): void {
    for (const [name, link] of this.byName) {
      if (this.links.includes(link) || !link.isIdle) continue;
      link.close();
      this.byName.delete(name);
    }
  }
}
