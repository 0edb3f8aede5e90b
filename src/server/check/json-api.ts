import type { Anchor } from '../../core/billing-periods.ts';
import { checkNames, readAmount, TAKE_FIELDS, type TakeOptions, valueFor } from '../../core/call.ts';
import type { Check } from '../../core/check.ts';
import { Verdict } from '../../core/decision.ts';
import { show, WeirgateError } from '../../core/errors.ts';
import { checkOptions, isRecord } from '../../core/options.ts';
import type { Rule } from '../../core/rule.ts';
import { releaseChecks, settleChecks } from '../../core/settlement.ts';
import { type Client, parseClient } from '../../http/client.ts';
import { listNames } from '../../http/fields.ts';
import type { RuleResult } from '../../http/observers.ts';
import type { PolicyRule } from '../../http/rule.ts';
import type { Context } from '../context.ts';
import { HttpError } from '../exchange.ts';
import type { ServedPolicy } from '../policy.ts';
import { CallableRule } from './callable-rule.ts';
import { decisionJson } from './decision-json.ts';
import { Receipts } from './receipts.ts';

type Body = Record<string, unknown>;

const CALL_FIELDS = ['rule', 'key', 'ip', ...TAKE_FIELDS];

/** Many languages write a field that they have no value for as null. */
function termsIn(body: Body): TakeOptions | undefined {
  let terms: Body | undefined;
  for (const field of TAKE_FIELDS)
    if (body[field] !== undefined && body[field] !== null) (terms ??= {})[field] = body[field];
  return terms;
}

function clientIn({ ip }: Body, { ipv6Prefix }: ServedPolicy): Client | undefined {
  if (ip === undefined || ip === null) return undefined;
  const client = typeof ip === 'string' ? parseClient(ip, ipv6Prefix) : undefined;
  if (client) return client;
  throw new WeirgateError('INVALID_ADDRESS', `expected an address such as '192.0.2.1'; got ${show(ip)}`, ['ip']);
}

function resultOf({ reason }: Verdict, isShadow: boolean): RuleResult {
  if (reason === undefined || reason === 'banned') return reason ?? 'allowed';
  return isShadow ? 'shadow-refused' : reason === 'unavailable' ? reason : 'limited';
}

/** The calls under /v1. Each takes a request's fields and gives the answer as JSON text. */
export class JsonApi {
  private readonly context: Context;
  private readonly receipts: Receipts;
  private indexed: { policy: ServedPolicy; rules: Map<unknown, CallableRule> } | undefined;

  constructor(context: Context) {
    this.context = context;
    this.receipts = new Receipts(context.store.engine);
  }

  async decide(body: Body, mode: 'take' | 'peek'): Promise<string> {
    checkOptions(body, CALL_FIELDS);
    const policy = this.context.policy!;
    const callable = this.ruleNamed(body.rule) ?? this.unknownRule(body.rule);
    const { rule } = callable;
    const account = callable.accountFor(body.key);
    const client = clientIn(body, policy) ?? account.client;
    const terms = termsIn(body);
    const checks = rule.checksFor(account.core, account.key, terms);
    // Nothing here can tell whether the caller is alive, so a lease is never renewed.
    for (const { lease, limit } of checks) if (lease) lease.holdMs = Math.min(lease.holdMs, limit.windowMs);

    const listed = client && this.applyLists(policy, client, checks);
    const sharing = listed || mode === 'peek' ? undefined : this.receipts.prepare(checks);
    const verdict = listed ?? (await policy.engine.decide(checks, mode, client?.address));
    if (sharing && !verdict.degraded) await sharing;

    const result = listed?.allowed === false ? 'denied' : resultOf(verdict, rule.isShadow);
    const isWaived = result === 'shadow-refused';
    if (mode === 'peek') return decisionJson(verdict, isWaived, undefined);
    for (const observe of policy.observers) observe(rule as PolicyRule, account.key, result, checks, verdict.degraded);
    const refusal = isWaived ? undefined : result === 'denied' ? result : verdict.reason;
    for (const observe of policy.requestObservers) observe(refusal);
    return decisionJson(
      verdict,
      isWaived,
      this.receipts.issue(checks, (terms?.anchor ?? rule.options.anchor) as Anchor),
    );
  }

  async settle(body: Body): Promise<string> {
    checkOptions(body, ['receipt', 'cost']);
    const { cost } = body;
    for (const amount of isRecord(cost) ? Object.values(cost) : [cost]) readAmount(amount, 'INVALID_COST');
    const { checks, use } = await this.receipts.read(body.receipt, this.coreNamed);
    if (checks.length > 0) checkNames(cost, () => checks[0].limit.rule.limits.map(({ name }) => name), 'INVALID_COST');
    await use('settle');
    await settleChecks(this.context.store.engine, checks, ({ limit }) => valueFor(cost, limit.name) as number);
    return JSON.stringify({ settled: true });
  }

  async release(body: Body): Promise<string> {
    checkOptions(body, ['receipt']);
    const { checks, use } = await this.receipts.read(body.receipt, this.coreNamed);
    await use('release');
    await releaseChecks(this.context.store.engine, checks);
    return JSON.stringify({ released: true });
  }

  /** The verdict of the policy's own `allow` and `deny`, if they have one. */
  private applyLists(policy: ServedPolicy, client: Client, checks: Check[]): Verdict | undefined {
    const standing = policy.standingOf(client.address);
    const verdict = standing && new Verdict(policy.engine, checks, false);
    return standing === 'denied' ? verdict!.shut('banned', Infinity) : verdict;
  }

  private readonly coreNamed = (name: string): Rule | undefined => this.ruleNamed(name)?.rule.core;

  private ruleNamed(name: unknown): CallableRule | undefined {
    const policy = this.context.policy!;
    if (this.indexed?.policy !== policy) {
      const rules = new Map(policy.rules.map((rule) => [rule.name, new CallableRule(policy.engine, rule)]));
      this.indexed = { policy, rules };
    }
    return this.indexed.rules.get(name);
  }

  private unknownRule(name: unknown): never {
    const names = listNames(this.context.policy!.rules.map((rule) => rule.name));
    const detail = `rule: expected the name of a rule, such as ${names}; got ${show(name)}`;
    throw new HttpError(400, detail, { code: 'UNKNOWN_RULE' });
  }
}
