// Every way in to a policy, behind one signature, so that one suite can hold them all to the same answers.
import { randomUUID } from 'node:crypto';
import type { RequestOptions } from 'node:http';
import { inject } from 'vitest';
import { frameworks, serve as serveFramework } from '../http/support/frameworks.ts';
import { combined, hit, replayLines } from '../replay/logs.ts';
import { call, post, serve, startUpstream } from '../support/server.ts';

/** A request to `/RULE?id=ID` from `address`. Each rule matches the path of its own name. */
export interface Ask {
  rule: string;
  address?: string;
  id?: string;
}

export interface Settings {
  rules: { name: string; key?: string; [option: string]: unknown }[];
  [option: string]: unknown;
}

/** Sends the requests one after another, and gives each one's status. */
type Transport = (settings: Settings, asks: Ask[]) => Promise<number[]>;

const ADDRESS = '192.0.2.1';
const STATUSES: Record<string, number> = { limited: 429, 'too-costly': 429, banned: 403, denied: 403 };

const targetOf = ({ rule, id }: Ask) => `/${rule}${id === undefined ? '' : `?id=${encodeURIComponent(id)}`}`;
const forwarded = ({ address = ADDRESS }: Ask) => ({ headers: { 'x-forwarded-for': address } });

/** What each proxy sends to ask about a GET. */
const CHECKS: Record<string, (target: string, address: string) => RequestOptions> = {
  Caddy: (target, address) => ({
    path: '/caddy',
    headers: { 'x-forwarded-method': 'GET', 'x-forwarded-uri': target, 'x-forwarded-for': address },
  }),
  Envoy: (target, address) => ({ path: `/envoy${target}`, headers: { 'x-forwarded-for': address } }),
  'ingress-nginx': (target, address) => ({
    path: '/ingress-nginx',
    headers: { 'x-original-method': 'GET', 'x-original-url': `http://a.test${target}`, 'x-real-ip': address },
  }),
};

function policyOf(settings: Settings): any {
  const rules = settings.rules.map((rule) => ({ match: { path: `/${rule.name}` }, ...rule }));
  return { ...settings, rules, trustedProxies: 'loopback' };
}

async function inTurn(asks: Ask[], send: (ask: Ask) => Promise<number>) {
  const statuses = [];
  for (const ask of asks) statuses.push(await send(ask));
  return statuses;
}

function serverTransports(store: string, storeSettings: () => object): Record<string, Transport> {
  return {
    async [`gateway, ${store}`](settings: Settings, asks: Ask[]) {
      const gateway = { listen: 0, upstream: (await startUpstream()).url };
      const { urls } = await serve({ ...policyOf(settings), ...storeSettings(), gateway });
      return inTurn(asks, async (ask) => (await call(urls.gateway + targetOf(ask), forwarded(ask))).status);
    },

    ...Object.fromEntries(
      Object.entries(CHECKS).map(([proxy, checkFor]): [string, Transport] => [
        `forward-auth for ${proxy}, ${store}`,
        async (settings, asks) => {
          const { urls } = await serve({ ...policyOf(settings), ...storeSettings(), check: { listen: 0 } });
          return inTurn(asks, async (ask) => {
            const { status, headers } = await call(urls.check!, checkFor(targetOf(ask), ask.address ?? ADDRESS));
            return Number(headers['x-weirgate-status'] ?? status);
          });
        },
      ]),
    ),

    async [`JSON API, ${store}`](settings: Settings, asks: Ask[]) {
      const { urls } = await serve({ ...policyOf(settings), ...storeSettings(), check: { listen: 0 } });
      return inTurn(asks, async ({ rule, address: ip = ADDRESS, id }) => {
        const { status, json } = await post(`${urls.check}/v1/take`, { rule, key: id ?? ip, ip });
        return json.reason ? STATUSES[json.reason] : status;
      });
    },
  };
}

const adapters = Object.entries(frameworks).map(([name, build]): [string, Transport] => [
  name,
  async (settings, asks) => {
    const app = await serveFramework(build, policyOf(settings));
    return inTurn(asks, async (ask) => (await app.send(targetOf(ask), forwarded(ask))).status);
  },
]);

/** A report has only totals, so each request's fate is what it adds to the report of those before it. */
const replay: Transport = async (settings, asks) => {
  const lines = asks.map((ask) => combined(hit(0, { client: ask.address ?? ADDRESS, target: targetOf(ask) })));
  const statuses = [];
  let before: Record<string, number | undefined> = {};
  for (let count = 1; count <= lines.length; count++) {
    const { refusedByReason } = await replayLines(lines.slice(0, count), policyOf(settings));
    const [reason] = Object.entries(refusedByReason).find(([name, total]) => total !== before[name]) ?? [];
    statuses.push(reason ? STATUSES[reason] : 200);
    before = refusedByReason;
  }
  return statuses;
};

export const transports: Record<string, Transport> = {
  ...Object.fromEntries(adapters),
  ...serverTransports('memory', () => ({})),
  ...serverTransports('Redis', () => ({ redis: { url: inject('redisUrl'), prefix: randomUUID(), timeout: '10s' } })),
  replay,
};
