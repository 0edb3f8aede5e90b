import { freePort } from './ports.ts';
import { RedisServer } from './redis.ts';
import { until } from './until.ts';

const SLOTS = 16_384;

/** A Redis Cluster on loopback whose masters share the slots evenly. */
export class RedisCluster {
  readonly masters: RedisServer[] = [];
  private readonly nodes: RedisServer[] = [];
  private readonly config: string[];

  constructor(config: string[] = []) {
    this.config = ['cluster-enabled yes', 'cluster-require-full-coverage no', 'repl-diskless-sync-delay 0', ...config];
  }

  get urls() {
    return this.masters.map(({ url }) => url);
  }

  async start(masters = 3) {
    for (let index = 0; index < masters; index++) {
      const [first, next] = [index, index + 1].map((share) => Math.round((share * SLOTS) / masters));
      const master = await this.addNode(index + 1);
      await master.call('cluster', 'addslots', ...Array.from({ length: next - first }, (_, offset) => first + offset));
      this.masters.push(master);
    }
    for (const master of this.masters) {
      await until(async () => /state:ok\s+cluster_slots_assigned:16384/.test(await master.call('cluster', 'info')));
    }
    return this;
  }

  async addReplica(master: RedisServer) {
    const [replica, id] = [await this.addNode(0), await master.call('cluster', 'myid')];
    await until(() => replica.call('cluster', 'replicate', id));
    await until(async () => (await replica.call('info', 'replication')).includes('master_link_status:up'));
    for (const node of this.masters) await until(async () => (await node.call('cluster', 'replicas', id)).length > 0);
    return replica;
  }

  /** Moves a slot as redis-cli does, one key at a time, and calls `midway` between the steps. */
  async moveSlot(slot: number, from: RedisServer, to: RedisServer, midway: () => Promise<unknown>) {
    const [fromId, toId] = await Promise.all([from, to].map((node) => node.call('cluster', 'myid')));
    await to.call('cluster', 'setslot', slot, 'importing', fromId);
    await from.call('cluster', 'setslot', slot, 'migrating', toId);
    for (let keys; (keys = await from.call('cluster', 'getkeysinslot', slot, 1)).length > 0; await midway()) {
      await from.call('migrate', '127.0.0.1', to.port, keys[0], 0, 5000);
    }
    for (const node of new Set([to, from, ...this.masters])) await node.call('cluster', 'setslot', slot, 'node', toId);
  }

  async stop() {
    await Promise.all(this.nodes.map((node) => node.stop()));
  }

  private async addNode(epoch: number) {
    const busPort = await freePort();
    const node = await new RedisServer(await freePort(), [...this.config, `cluster-port ${busPort}`]).start();
    await node.call('cluster', 'set-config-epoch', epoch);
    for (const other of this.nodes) await other.call('cluster', 'meet', '127.0.0.1', node.port, busPort);
    this.nodes.push(node);
    return node;
  }
}
