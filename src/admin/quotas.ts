import { inField, WeirgateError } from '../common/errors.ts';
import { listNames, MAX_COUNT, readInteger } from '../common/values.ts';
import type { Engine } from '../engine/engine.ts';
import type { ListAccess } from '../engine/lists/list-editor.ts';
import { EVERY_KEY } from '../engine/lists/overrides.ts';
import { clearQuota, setQuota, setQuotaForAll } from '../engine/lists/quotas.ts';
import type { QuotaChange, QuotaForAllChange, QuotaForAllInput, QuotaInput, Usage } from './api.ts';
import { afterRemoving, checkNoTerms, storedKeysOf, unreadEntries } from './clearing.ts';
import type { KnownRule } from './fleet.ts';
import { identify } from './secrecy.ts';
import { storedQuotas } from './stored-counts.ts';
import { type NamedClient, rulesNamed, rulesToChange } from './targets.ts';
import { undoably } from './undo.ts';
import { NO_RULE_KNOWN, ofLimit, peek, requireUsage } from './usage.ts';

function checkQuota(input: QuotaForAllInput): void {
  if (input.quota === null) checkNoTerms(input);
  else inField('quota', () => readInteger(input.quota, 0, MAX_COUNT, 'INVALID_QUOTA'));
}

/** A count means something different under each limit, so one is never set for several at a guess. */
function checkOneChoice(field: 'rule' | 'limit', names: string[]): void {
  if (new Set(names).size <= 1) return;
  throw new WeirgateError(
    'INVALID_QUOTA',
    `name the ${field} that this quota is for. It could be ${listNames(names)}.`,
  );
}

/** Gives the counters that were changed, as they now are. */
async function changeOwn(
  engine: Engine,
  access: ListAccess,
  client: NamedClient,
  { quota, limit, for: duration }: QuotaInput,
): Promise<Usage[]> {
  const [found, chosen] = await requireUsage(engine, client, limit);
  for (const field of quota === null ? [] : (['rule', 'limit'] as const))
    checkOneChoice(
      field,
      chosen.map((usage) => usage[field]),
    );

  const changed: Usage[] = [];
  for (const located of found) {
    const { counting, key, isHidden, usage } = located;
    const limits = counting.limits.filter(
      (_, at) => chosen.includes(usage[at]) && (quota ?? usage[at].quota) !== undefined,
    );
    if (limits.length === 0) continue;
    if (quota === null) await clearQuota(access, counting, key, limits);
    else await setQuota(access, counting, key, { [limits[0].name]: quota }, { for: duration }, isHidden);
    changed.push(...(await peek(engine, located)).usage.filter((_, at) => limits.includes(counting.limits[at])));
  }
  return changed;
}

/** Gives the rules that it was for. */
async function changeForAll(
  access: ListAccess,
  known: readonly KnownRule[],
  { rule, limit, quota, for: duration }: QuotaForAllInput,
): Promise<readonly KnownRule[]> {
  const rules = rulesToChange(rulesNamed(rule, known), rule !== undefined);
  if (rules.length === 0) throw new WeirgateError('INVALID_OPTION', NO_RULE_KNOWN);
  checkOneChoice(
    'rule',
    rules.map((each) => each.rule.name),
  );
  const limits = rules.flatMap((each) => each.rule.engineRules.flatMap((counting) => counting.limits));
  const chosen = ofLimit(limits, limit, ({ name, label }) => [name, label]);
  if (quota !== null)
    checkOneChoice(
      'limit',
      chosen.map(({ name }) => name),
    );
  await setQuotaForAll(access, chosen, quota, { for: duration });
  return rules;
}

/** The lists must be in sync. */
export function changeQuota(engine: Engine, known: readonly KnownRule[], input: QuotaInput): Promise<QuotaChange> {
  checkQuota(input);
  const keys = input.quota === null ? storedKeysOf(input, known) : [];
  const unread = unreadEntries(engine.lists, storedQuotas(engine.lists, known), keys, input);
  return undoably(engine, async (access) => {
    const change = async (): Promise<Usage[]> => changeOwn(engine, access, await identify(engine, input, known), input);
    const usage = (await afterRemoving(access, unread, change)) ?? [];
    return { changed: unread.length + usage.length > 0, usage };
  });
}

/** Sets or removes a limit's count for every key. The lists must be in sync. */
export function changeQuotaForAll(
  engine: Engine,
  known: readonly KnownRule[],
  input: QuotaForAllInput,
): Promise<QuotaForAllChange> {
  checkQuota(input);
  const { lists } = engine;
  const keys = input.quota === null && input.rule !== undefined ? 'all' : [];
  const unread = unreadEntries(lists, storedQuotas(lists, known), keys, input);
  return undoably(engine, async (access) => {
    const rules = (await afterRemoving(access, unread, () => changeForAll(access, known, input))) ?? [];
    const { scopes, rowOf } = storedQuotas(lists, rules);
    const entries = scopes.flatMap((scope) => lists.scoped('quota', scope)!.named(EVERY_KEY) ?? []);
    const now = engine.now();
    const rows = entries.filter(({ until }) => until > now).map(rowOf);
    return { now, quotas: rows.filter(({ isForAll, countsBy }) => isForAll && countsBy !== undefined) };
  });
}
