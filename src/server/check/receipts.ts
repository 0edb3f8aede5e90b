import type { Anchor } from '../../core/billing-periods.ts';
import { checksFor } from '../../core/call.ts';
import { Check } from '../../core/check.ts';
import { Rule } from '../../core/rule.ts';
import type { Engine } from '../../core/store.ts';
import { HttpError } from '../exchange.ts';
import { Notary } from './notary.ts';
import { UsedSerials } from './serials.ts';

/** How long a charge can be settled. A lease can be released for as long as it lasts. */
const SETTLE_WITHIN_MS = 3_600_000;

type Verb = 'settle' | 'release';

/** What an algorithm needs to find a charge again. */
type Line = [
  limitId: string,
  cost: number,
  count: number,
  used: number,
  mark: number,
  chargedAt: number,
  isLocal: 0 | 1,
  leaseId?: number,
];

type Contents = [serial: number, issuedAt: number, rule: string, key: string, lines: Line[], anchor?: Anchor];

function toLine({ limit, cost, count, used, mark, chargedAt, open, lease }: Check): Line {
  const line: Line = [limit.id, cost, count, used, mark, chargedAt, open === 'local' ? 1 : 0];
  if (lease) line.push(lease.id);
  return line;
}

/** Nothing, if a reload has taken the limit away. */
function toChecks(line: Line, rule: Rule | undefined, key: string, anchor: Anchor | undefined): Check[] {
  const [limitId, cost, count, used, mark, chargedAt, isLocal, leaseId] = line;
  const limit = rule?.limits.find(({ id }) => id === limitId);
  if (!limit) return [];
  const check = new Check(limit, key, cost, count);
  if (anchor !== undefined) check.periods = limit.billing?.from(anchor);
  if (check.lease) Object.assign(check.lease, { id: leaseId, holdMs: limit.windowMs });
  return [Object.assign(check, { used, mark, chargedAt, open: isLocal ? 'local' : 'store' } as const)];
}

function longestLeaseMs(checks: readonly Check[]): number {
  return checks.reduce((longest, { lease }) => Math.max(longest, lease?.holdMs ?? 0), 0);
}

/** A receipt whose seal is sound. */
export interface Receipt {
  readonly checks: Check[];
  /** Throws unless this is the first use for `verb`, on any server. */
  readonly use: (verb: Verb) => Promise<void>;
}

/** A receipt carries its charges with it, so issuing one stores nothing. Only its use is recorded. */
export class Receipts {
  private readonly engine: Engine;
  private readonly notary: Notary;
  private readonly sharedUses: Rule;
  private readonly localUses = { settle: new UsedSerials(), release: new UsedSerials() };
  private serial = 0;

  constructor(engine: Engine) {
    this.engine = engine;
    this.notary = new Notary(engine);
    this.sharedUses = new Rule(
      engine,
      '(receipts)',
      { limit: `1/${SETTLE_WITHIN_MS}ms`, onStoreError: 'deny' },
      'global',
    );
  }

  /** Comes before a decision, so that anything which other servers need reaches the store with it. */
  prepare(checks: readonly Check[]): Promise<void> | undefined {
    if (this.engine.kind === 'memory') return undefined;
    return this.notary.share(Math.max(SETTLE_WITHIN_MS, longestLeaseMs(checks)));
  }

  /** Undefined if nothing was charged. The checks are those of one rule and key. */
  issue(checks: readonly Check[], anchor: Anchor | undefined): string | undefined {
    const lines = checks.filter(({ open }) => open).map(toLine);
    if (lines.length === 0) return undefined;
    const [{ limit, key }] = checks;
    const contents: Contents = [this.serial++, this.engine.now(), limit.rule.name, key, lines];
    if (anchor !== undefined) contents.push(anchor);
    return this.notary.seal(contents);
  }

  async read(sealed: unknown, ruleNamed: (name: string) => Rule | undefined): Promise<Receipt> {
    const { value, issuer, isOwn } = await this.notary.open(sealed);
    const [serial, issuedAt, rule, key, lines, anchor] = value as Contents;
    const all = lines.flatMap((line) => toChecks(line, ruleNamed(rule), key, anchor));
    const isShared = lines.some(([, , , , , , isLocal]) => !isLocal);
    if (!isShared && !isOwn) {
      const detail = 'This charge was made while the store was down, so only the server that made it can change it.';
      throw new HttpError(409, detail, { code: 'RECEIPT_NOT_SHARED' });
    }
    const use = async (verb: Verb): Promise<void> => {
      const now = this.engine.now();
      const expires = issuedAt + Math.max(SETTLE_WITHIN_MS, verb === 'release' ? longestLeaseMs(all) : 0);
      if (now >= expires) throw new HttpError(410, 'The receipt has expired.', { code: 'RECEIPT_EXPIRED' });
      const isFirst = isShared
        ? await this.useShared(verb, `${issuer}.${serial}`)
        : this.localUses[verb].use(serial, expires, now);
      if (!isFirst) throw new HttpError(409, `The receipt has been ${verb}d already.`, { code: 'RECEIPT_USED' });
    };
    return { checks: all.filter(({ open }) => isOwn || open === 'store'), use };
  }

  private async useShared(verb: Verb, id: string): Promise<boolean> {
    const { allowed, degraded } = await this.engine.decide(checksFor(this.sharedUses, `${id}.${verb}`), 'take');
    if (!degraded) return allowed;
    // To end a lease twice does no harm, so that need not wait for the store.
    if (verb === 'release') return true;
    const detail = 'The store is down, so nothing was settled. Send the receipt again later.';
    throw new HttpError(503, detail, { code: 'STORE_UNAVAILABLE', headers: { 'retry-after': '1' } });
  }
}
