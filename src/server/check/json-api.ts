import { show, WeirgateError } from '../../common/errors.ts';
import { checkOptions, listNames } from '../../common/values.ts';
import { heldFor, requireValue } from '../../engine/check.ts';
import { storedPlan } from '../../engine/lists/overrides.ts';
import { checkActualCost, Settlement } from '../../engine/settlement.ts';
import { Verdict } from '../../engine/verdict.ts';
import { CALL_OPTIONS, type TakeOptions, valueFor } from '../../options/take.ts';
import { type Client, parseClient } from '../../policy/client.ts';
import type { RuleKey } from '../../policy/rule.ts';
import type { Context, ReceiptAnswer, ReceiptCall } from '../context.ts';
import { HttpError, toHttpError } from '../http-messages.ts';
import { readCallerKey } from './caller-key.ts';
import { Receipts } from './receipts.ts';

type Body = Record<string, unknown>;

/** After these errors, the worker that issued the receipt may still be able to use it. */
const NEEDS_ISSUER: unknown[] = ['RECEIPT_NOT_SHARED', 'STORE_UNAVAILABLE', 'INVALID_RECEIPT'];

const CALL_FIELDS = ['rule', 'key', 'ip', ...CALL_OPTIONS];

/** Many languages write a field that they have no value for as null. */
function takeOptionsIn(body: Body): TakeOptions | undefined {
  let options: Body | undefined;
  for (const field of CALL_OPTIONS)
    if (body[field] !== undefined && body[field] !== null) (options ??= {})[field] = body[field];
  return options;
}

function clientIn({ ip }: Body, ipv6Prefix: number): Client | undefined {
  if (ip === undefined || ip === null) return undefined;
  const client = typeof ip === 'string' ? parseClient(ip, ipv6Prefix) : undefined;
  if (client) return client;
  throw new WeirgateError('INVALID_ADDRESS', `expected an address such as '192.0.2.1'; got ${show(ip)}`, ['ip']);
}

/** Nothing here can tell whether the caller is alive, so a lease is never renewed. */
function withoutRenewal(key: RuleKey): RuleKey {
  return { ...key, checks: key.checks.map((check) => heldFor(check, check.limit.windowMs)) };
}

/** The calls under /v1. Each takes a request's fields and gives those of the answer. */
export class JsonApi {
  private readonly receipts: Receipts;

  constructor(private readonly context: Context) {
    this.receipts = new Receipts(context.store.engine);
    context.useOwnReceipt = (call) => this.useOwnReceipt(call);
  }

  async decide(body: Body, mode: 'take' | 'peek'): Promise<object> {
    checkOptions(body, CALL_FIELDS);
    const policy = this.context.policy!;
    const rule = policy.ruleNamed(body.rule) ?? this.unknownRule(body.rule);
    const caller = readCallerKey(rule, body.key);
    const client = clientIn(body, policy.ipv6Prefix) ?? caller.client;
    const options = takeOptionsIn(body);
    if (options?.distinct && typeof options.distinct === 'string')
      options.distinct = rule.distinctValue([options.distinct]);
    const key = rule.keyFor(caller.counting, caller.key, options);
    if (mode === 'take') requireValue(key.checks);

    const sharing = mode === 'take' ? this.receipts.prepare(rule.leaseMs) : undefined;
    const { verdict, applied } = await policy.decide(
      [rule],
      [rule.leaseMs > 0 ? withoutRenewal(key) : key],
      client,
      mode,
    );
    const [{ results, shadow }] = applied;
    const { reason, retryAfterMs, degraded } = verdict!;
    // A shadow rule has no say in the answer, but the figures are its own.
    const shown = rule.isShadow
      ? new Verdict(policy.engine, results, { reason, retryAfterMs, degraded: shadow?.degraded ?? degraded })
      : verdict!;
    if (sharing && !shown.degraded) await sharing;

    const answer: Body = shown.render('name');
    if (!shown.allowed) return answer;
    const stored = results[0].check.plan && storedPlan(policy.engine.lists, caller.counting, caller.key, results[0].at);
    answer.receipt = this.receipts.issue(results, stored?.anchor ?? options?.anchor ?? rule.definition.fixed?.anchor);
    return answer;
  }

  /** While the store is down, and for what was charged then, only a receipt's issuer can use it. */
  async useReceipt(call: ReceiptCall): Promise<object> {
    try {
      return await this.useHere(call);
    } catch (error) {
      const needsIssuer = NEEDS_ISSUER.includes(toHttpError(error)?.code) && !this.receipts.isOwn(call.body.receipt);
      const answer = needsIssuer ? await this.context.passReceiptOn?.(call) : undefined;
      if (!answer) throw error;
      if ('result' in answer) return answer.result;
      throw new HttpError(answer.status, answer.detail, { code: answer.code });
    }
  }

  private async useOwnReceipt(call: ReceiptCall): Promise<ReceiptAnswer | undefined> {
    if (!this.receipts.isOwn(call.body.receipt)) return undefined;
    try {
      return { result: await this.useHere(call) };
    } catch (error) {
      const known = toHttpError(error);
      return known && { status: known.status, detail: known.message, code: known.code };
    }
  }

  private useHere({ verb, body }: ReceiptCall): Promise<object> {
    return verb === 'settle' ? this.settle(body) : this.release(body);
  }

  private async settle(body: Body): Promise<object> {
    checkOptions(body, ['receipt', 'cost']);
    const { cost } = body;
    const { results, use } = await this.receipts.read(body.receipt, this.context.policy!);
    // If a reload has taken the rule away, there are no names to check.
    checkActualCost(cost, () => results[0]?.check.rule.limits.map(({ name }) => name) ?? Object.keys(cost as Body));
    await use('settle');
    await new Settlement(this.context.store.engine).settle(
      results,
      ({ limit }) => valueFor(cost, limit.name) as number,
    );
    return { settled: true };
  }

  private async release(body: Body): Promise<object> {
    checkOptions(body, ['receipt']);
    const { results, use } = await this.receipts.read(body.receipt, this.context.policy!);
    await use('release');
    await new Settlement(this.context.store.engine).release(results);
    return { released: true };
  }

  private unknownRule(name: unknown): never {
    const names = listNames(this.context.policy!.rules.map((rule) => rule.name));
    const detail = `rule: expected the name of a rule, such as ${names}; got ${show(name)}`;
    throw new HttpError(400, detail, { code: 'UNKNOWN_RULE' });
  }
}
