// An hour of real users, and of each attack beside them. All of it follows from one seed.
import { formatAddress } from '../../src/common/address.ts';

export const HOUR_MS = 3_600_000;

/** One browser or bot, which keeps the cookie that it is given. */
export interface Device {
  address: string;
  cookie?: string;
}

/** A visit tries to log in until it has typed its password right. A guess or a probe is a visit that never does. */
export interface Visit {
  at: number;
  by: 'returning' | 'new' | 'owner' | 'attacker';
  device: Device;
  account?: string;
  typos: number;
  /** The pages that it asks for. Those under /missing/ are not there. */
  paths: string[];
}

const USERS = 1000;
const NEW_DEVICE_SHARE = 0.1;
const TYPO_SHARE = 0.06;
/** A tenth of the users sit behind the addresses of a few offices and mobile carriers. */
const SHARED_ADDRESSES = 5;
const TARGET = 'owner@example.com';

/** A number from 0 up to 1, by a linear congruential generator. */
export function seeded(seed: number) {
  return () => (seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
}

type Random = ReturnType<typeof seeded>;

const addressIn = (network: number, host: number) => formatAddress(0x0b_00_00_00 + network * 256 + 1 + (host % 254));
const below = (random: Random, bound: number) => Math.floor(random() * bound);
const BOT_NETWORK = 60_000;

export function realUsers(random: Random): Visit[] {
  const visits = Array.from({ length: USERS }, (_, user): Visit => {
    const isShared = random() < 0.1;
    // Two users have the bad luck to live in the botnet's /24.
    const network = user < 2 ? BOT_NETWORK : isShared ? below(random, SHARED_ADDRESSES) : 10 + below(random, 5000);
    let typos = 0;
    while (random() < (typos === 0 ? TYPO_SHARE : 0.25)) typos++;
    const paths = Array.from(
      { length: 5 + below(random, 20) },
      () => `/${random() < 0.01 ? 'missing' : 'page'}/${below(random, 50)}`,
    );
    return {
      at: below(random, HOUR_MS),
      by: random() < NEW_DEVICE_SHARE ? 'new' : 'returning',
      device: { address: addressIn(network, user < 2 ? 252 + user : isShared ? 0 : below(random, 254)) },
      account: `user${user}@example.com`,
      typos,
      paths,
    };
  });
  const owner = { address: addressIn(9, 0) };
  for (let at = HOUR_MS / 12; at < HOUR_MS; at += HOUR_MS / 6)
    visits.push({ at, by: 'owner', device: owner, account: TARGET, typos: 0, paths: [] });
  return visits;
}

function attack(
  random: Random,
  count: number,
  each: (index: number) => { address: string; account?: string; path?: string },
): Visit[] {
  return Array.from({ length: count }, (_, index) => {
    const { address, account, path } = each(index);
    const at = Math.floor(((index + random()) * HOUR_MS) / count);
    return { at, by: 'attacker', device: { address }, account, typos: 1, paths: path ? [path] : [] };
  });
}

export const ATTACKS: Record<string, (random: Random) => Visit[]> = {
  'No attack': () => [],
  'A scanner': (random) =>
    attack(random, 3000, (index) => ({ address: addressIn(7000, 0), path: `/missing/probe${index}` })),
  'A slow botnet in one /24': (random) =>
    attack(random, 3000, (index) => ({
      address: addressIn(BOT_NETWORK, index % 250),
      account: `a${index}@example.com`,
    })),
  'A botnet over 1,000 networks': (random) =>
    attack(random, 3000, (index) => ({
      address: addressIn(10_000 + (index % 1000), 7),
      account: `b${index}@example.com`,
    })),
  'One account, from 500 networks': (random) =>
    attack(random, 1000, (index) => ({ address: addressIn(20_000 + (index % 500), 7), account: TARGET })),
};
