// A device's counter is named by the place of its login too, which an operator does not know. So the store remembers
// where each device last tried. Accounts share a fixed number of pages, which bounds them and names nobody.
import { valueId } from '../../common/keys.ts';
import type { Engine } from '../../engine/engine.ts';
import type { PolicyRule } from '../rule.ts';
import { DEVICE_LIFETIME_MS } from './secrets.ts';
import { deviceKey, type Grant, inAnyCase, spellingUnder } from './tokens.ts';

const PAGES = 1024;

/** A device that keeps trying at one place has it stored again this often. */
const REFRESH_MS = 10_000;

const pageOf = (account: string): string => `device-places:${valueId(inAnyCase(account)) % PAGES}`;

/** By page and device. */
const lastStored = new WeakMap<Engine, Map<string, { place: string; at: number }>>();

/** Nothing waits for the write. If it fails, a later attempt makes it again. */
export function notePlace(engine: Engine, device: string, { account, place }: Grant): void {
  if (!lastStored.has(engine)) lastStored.set(engine, new Map());
  const [stored, page, at] = [lastStored.get(engine)!, pageOf(account), performance.now()];
  const slot = `${page}:${device}`;
  const last = stored.get(slot);
  if (last?.place === place && at - last.at < REFRESH_MS) return;
  stored.set(slot, { place, at });
  engine.pages.write([{ page, ttlMs: DEVICE_LIFETIME_MS, set: { [device]: place } }]).catch(() => {});
}

/** The keys under `rule.byDevice` at which the account's browsers may have usage, by device. */
export async function deviceKeys(engine: Engine, rule: PolicyRule, account: string): Promise<[string, string][]> {
  if (!rule.byDevice) return [];
  const [places] = await engine.pages.read([pageOf(account)]);
  const spelling = spellingUnder(rule.definition);
  return [...places].map(([device, place]) => [device, deviceKey(device, { account, place }, spelling)]);
}
