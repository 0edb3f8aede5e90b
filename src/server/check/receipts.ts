import { type CheckResult, checksFor, createCheck, createResult } from '../../engine/check.ts';
import { decide } from '../../engine/decide.ts';
import type { Engine } from '../../engine/engine.ts';
import { createRule, type Rule } from '../../engine/rule.ts';
import { type Anchor, anchoredAt } from '../../options/anchor.ts';
import { defineLimit } from '../../options/limit.ts';
import type { Policy } from '../../policy/policy.ts';
import { HttpError } from '../http-messages.ts';
import { ReceiptSigner } from './receipt-signer.ts';
import { UsedSerials } from './serials.ts';

/** How long a charge can be settled. A lease can be released for as long as it lasts. */
const SETTLE_WITHIN_MS = 3_600_000;

/** Admits each use of a receipt once, on any server. */
const USES = createRule(
  {
    name: '(receipts)',
    limits: [defineLimit({ count: 1, windowMs: SETTLE_WITHIN_MS })],
    ban: undefined,
    onStoreError: 'deny',
  },
  'global',
);

type Verb = 'settle' | 'release';

/** What it takes to find a charge again. */
type Charge = [limitId: string, cost: number, count: number, chargeId: number, isLocal: 0 | 1, value?: number];

type Contents = [serial: number, issuedAt: number, rule: string, key: string, charges: Charge[], anchor?: Anchor];

/** Nothing, if a reload has taken the limit away. */
function toResults(
  charge: Charge,
  rule: Rule | undefined,
  key: string,
  at: number,
  anchor: Anchor | undefined,
): CheckResult[] {
  const [limitId, cost, count, chargeId, isLocal, value = 0] = charge;
  const limit = rule?.limits.find(({ id }) => id === limitId);
  if (!limit) return [];
  const calendar = anchor === undefined ? undefined : limit.calendar && anchoredAt(limit.calendar, anchor);
  const lease = limit.algorithm === 'concurrency' ? { id: chargeId, holdMs: limit.windowMs } : undefined;
  const check = { ...createCheck(rule!, limit, key, cost, count, calendar, lease), value };
  return [createResult(check, 0, 0, 0, at, chargeId, isLocal ? 'fallback' : undefined)];
}

/** A receipt whose signature is sound. */
export interface Receipt {
  readonly results: CheckResult[];
  /** Throws unless this is the first use for `verb`, on any server. */
  readonly use: (verb: Verb) => Promise<void>;
}

/** A receipt carries its charges with it, so issuing one stores nothing. Only its use is recorded. */
export class Receipts {
  private readonly signer: ReceiptSigner;
  private readonly localUses = { settle: new UsedSerials(), release: new UsedSerials() };
  private serial = 0;

  constructor(private readonly engine: Engine) {
    this.signer = new ReceiptSigner(engine);
  }

  /** Comes before a decision, so that anything which other servers need reaches the store with it. */
  prepare(leaseMs: number): Promise<void> | undefined {
    return this.engine.remote && this.signer.shareSecret(Math.max(SETTLE_WITHIN_MS, leaseMs));
  }

  /** Undefined if nothing was charged. The results are those of one rule and key. */
  issue(results: readonly CheckResult[], anchor: Anchor | undefined): string | undefined {
    const charges: Charge[] = [];
    for (const { check, chargeId, answeredBy } of results) {
      if (chargeId === undefined) continue;
      const charge: Charge = [check.limit.id, check.cost, check.count, chargeId, answeredBy ? 1 : 0];
      if (check.value > 0) charge.push(check.value);
      charges.push(charge);
    }
    if (charges.length === 0) return undefined;
    const { rule, key } = results[0].check;
    const contents: Contents = [this.serial++, results[0].at || this.engine.now(), rule.name, key, charges];
    if (anchor !== undefined) contents.push(anchor);
    return this.signer.sign(contents);
  }

  isOwn(signed: unknown): boolean {
    return this.signer.isOwn(signed);
  }

  async read(signed: unknown, policy: Policy): Promise<Receipt> {
    const { value, issuer, isOwn } = await this.signer.verify(signed);
    const [serial, issuedAt, rule, key, charges, anchor] = value as Contents;
    const results = charges.flatMap((charge) =>
      toResults(charge, policy.ruleNamed(rule)?.byKey, key, issuedAt, anchor),
    );
    const isShared = this.engine.remote !== undefined && charges.some(([, , , , isLocal]) => !isLocal);
    if (!isShared && !isOwn) {
      const detail = 'This charge was made while the store was down, so only the server that made it can change it.';
      throw new HttpError(409, detail, { code: 'RECEIPT_NOT_SHARED' });
    }
    const use = async (verb: Verb): Promise<void> => {
      const now = this.engine.now();
      const leasesMs = verb === 'release' ? results.map(({ check }) => check.lease?.holdMs ?? 0) : [];
      const expires = issuedAt + Math.max(SETTLE_WITHIN_MS, ...leasesMs);
      if (now >= expires) throw new HttpError(410, 'The receipt has expired.', { code: 'RECEIPT_EXPIRED' });
      const isFirst = isShared
        ? await this.useShared(verb, `${issuer}.${serial}`)
        : this.localUses[verb].use(serial, expires, now);
      if (!isFirst) throw new HttpError(409, `The receipt has been ${verb}d already.`, { code: 'RECEIPT_USED' });
    };
    return { results: results.filter(({ answeredBy }) => isOwn || !answeredBy), use };
  }

  private async useShared(verb: Verb, id: string): Promise<boolean> {
    const { allowed, degraded } = await decide(this.engine, checksFor(USES, `${id}.${verb}`), 'take');
    if (!degraded) return allowed;
    // To end a lease twice does no harm, so that need not wait for the store.
    if (verb === 'release') return true;
    const detail = 'The store is down, so nothing was settled. Send the receipt again later.';
    throw new HttpError(503, detail, { code: 'STORE_UNAVAILABLE', headers: { 'retry-after': '1' } });
  }
}
