import type { AdminApi, Lifting, Listing, Page, Range, Target } from '../../admin/api.ts';
import { namesOfLimit, ofLimit } from '../../admin/usage.ts';
import { limitersNamed } from '../../admin/wording.ts';
import { show } from '../../common/errors.ts';
import { printable } from '../../common/printable.ts';
import { MAX_ENTRIES } from '../../engine/lists/lists.ts';
import { CliError } from '../conventions.ts';
import { printableJson } from '../terminal.ts';
import { type ConnectOptions, withApi } from './connect.ts';
import { type HistoryFlags, showHistory } from './history.ts';
import { askingIfWide, withKeyHint } from './mistakes.ts';
import { LIST_ACTIONS, type ListOptions } from './list-actions.ts';
import { topView, watch } from './top.ts';
import {
  additionView,
  inspectionView,
  liftingView,
  listingsView,
  type Output,
  plansView,
  quotasView,
  resetView,
  rulesView,
  usageView,
} from './views.ts';

export interface Options extends ConnectOptions, ListOptions, HistoryFlags {
  json?: boolean;
  key?: boolean;
  rule?: string;
  for?: string;
  reason?: string;
  search?: string;
  limit?: string;
  clear?: boolean;
  all?: boolean;
  anchor?: string;
  force?: boolean;
  replace?: boolean;
  origin?: Listing['origin'];
  range?: Range;
  once?: boolean;
}

type Action = (api: AdminApi, args: string[], options: Options) => Promise<Output | undefined>;

const EVERYTHING = { limit: MAX_ENTRIES };

function targetOf(subject: string, { key, rule }: Options): Target {
  return { subject, kind: key ? 'key' : undefined, rule };
}

async function shown<T extends object>(pending: Promise<T>, view: (result: T) => string): Promise<Output> {
  const result = await pending;
  return [result, () => view(result)];
}

async function add(api: AdminApi, operation: 'ban' | 'allow', subject: string, options: Options): Promise<Output> {
  const { reason, replace, rule } = options;
  const input = { ...targetOf(subject, options), for: options.for, reason, replace };
  const addition = await askingIfWide((force) => api[operation]({ ...input, force }), options.force);
  const { warnings, unboundLimiters } = addition;
  const unbound = `It does not bind ${limitersNamed(unboundLimiters)}. Name a limiter with --rule.`;
  for (const line of unboundLimiters.length > 0 ? [...warnings, unbound] : warnings)
    console.error(`weirgate: ${printable(line)}`);
  return [addition, () => additionView(operation === 'ban' ? 'Banned' : 'Allowed', addition, subject, rule)];
}

/** Fails if the subject is still held, unless the operator chose what to lift. */
async function lift(pending: Promise<Lifting>, list: string, { rule, origin }: Options): Promise<Output> {
  const lifting = await pending;
  const isChosen = (rule ?? origin) !== undefined && lifting.lifted;
  if (lifting.remaining.length > 0 && !isChosen) process.exitCode = 1;
  return [lifting, () => liftingView(lifting, list)];
}

function readCount(count: string): number {
  if (/^\d+$|^\d{1,3}([,_]\d{3})+$/.test(count)) return Number(count.replace(/\D/g, ''));
  throw new CliError(`expected a whole count such as 500, for the limit's own window; got ${show(count)}`);
}

/** For `quota` and `plan`, which only show something if their last argument is left out. */
function checkArguments([subject, value]: string[], options: Options, noun: 'count' | 'plan'): void {
  if (options.clear && (subject === undefined || value !== undefined))
    throw new CliError(`--clear takes a subject and no ${noun}`);
  const flag = (['for', 'anchor'] as const).find((name) => options[name] !== undefined);
  if (flag && value === undefined) throw new CliError(`--${flag} needs a subject and a ${noun}`);
}

/** Keeps the quotas or plans that are stored for this rule or can apply to it, and for `limit`. A search for its name finds others too. */
async function ofRule<Row extends { rule?: string; rules?: string[]; limit?: string }>(
  pending: Promise<Page<Row>>,
  rule: string | undefined,
  limit?: string,
): Promise<Page<Row>> {
  const page = await pending;
  const entries = page.entries
    .filter((row) => rule === undefined || row.rule === rule || row.rules?.includes(rule))
    .filter((row) => limit === undefined || row.limit === limit || `${row.rule}.${row.limit}` === limit);
  return { ...page, total: entries.length, entries };
}

function usageOf(api: AdminApi, subject: string, options: Options): Promise<Output> {
  const { limit } = options;
  const narrowed = api.inspect(targetOf(subject, options)).then((inspection) => {
    const { usage } = inspection;
    return { ...inspection, usage: usage.length > 0 ? ofLimit(usage, limit, namesOfLimit) : usage };
  });
  return shown(narrowed, ({ usage }) => usageView(usage));
}

function quotaForAll(api: AdminApi, args: string[], { rule, limit, clear, for: duration }: Options): Promise<Output> {
  if (args.length !== (clear ? 0 : 1)) throw new CliError('--all takes no subject, and either a count or --clear');
  const quota = clear ? null : readCount(args[0]);
  return shown(api.quotaForAll({ rule, limit, quota, for: duration }), ({ quotas: entries, now }) =>
    entries.length > 0 ? quotasView({ entries, now }) : 'The quota for all is cleared.',
  );
}

const ACTIONS = {
  async top(api, _, { range, rule, once, json }) {
    const load = (): ReturnType<AdminApi['statistics']> => api.statistics({ range, rule });
    const first = await load();
    if (rule !== undefined && !first.rules.some(({ name }) => name === rule)) {
      throw new CliError(`there is no rule ${show(rule)}. \`weirgate rules\` lists them.`);
    }
    if (once || json || !process.stdout.isTTY) return [first, () => topView(first, Infinity)];
    await watch(first, load);
    return undefined;
  },
  history: showHistory,
  rules: (api) => shown(api.rules(), ({ rules }) => rulesView(rules)),
  inspect: (api, [subject], options) => shown(api.inspect(targetOf(subject, options)), inspectionView),
  reset: (api, [subject], options) =>
    shown(api.reset({ ...targetOf(subject, options), limit: options.limit }), resetView),

  async quota(api, args, options) {
    if (options.all) return quotaForAll(api, args, options);
    const [subject, count] = args;
    const { rule, limit, clear } = options;
    checkArguments(args, options, 'count');
    if (subject === undefined)
      return shown(ofRule(api.quotas({ search: rule, ...EVERYTHING }), rule, limit), quotasView);
    if (count === undefined && !clear) return usageOf(api, subject, options);
    const quota = clear ? null : readCount(count);
    return shown(api.quota({ ...targetOf(subject, options), limit, quota, for: options.for }), ({ changed, usage }) => {
      if (!changed) return 'That client has no quota of its own.';
      return usage.length > 0 ? usageView(usage) : 'The quota is cleared.';
    });
  },

  async plan(api, args, options) {
    const [subject, name] = args;
    const { rule, search, clear, anchor } = options;
    checkArguments(args, options, 'plan');
    if (subject === undefined)
      return shown(ofRule(api.plans({ search: search ?? rule, ...EVERYTHING }), rule), plansView);
    if (name === undefined && !clear) return usageOf(api, subject, options);
    const input = { ...targetOf(subject, options), plan: clear ? null : name, for: options.for, anchor };
    return shown(api.plan(input), ({ changed, usage }) => {
      if (!changed) return 'That client has no stored plan.';
      return usage.length > 0 ? usageView(usage) : `The plan is ${clear ? 'cleared' : 'stored'}.`;
    });
  },

  ban: (api, [subject], options) => add(api, 'ban', subject, options),
  unban: (api, [subject], options) =>
    lift(api.unban({ ...targetOf(subject, options), origin: options.origin }), 'blacklist', options),
  bans: (api, _, { search }) =>
    shown(api.bans({ search, ...EVERYTHING }), (page) =>
      listingsView(page, search ? 'No ban matches.' : 'Nobody is banned.'),
    ),

  allow: (api, [subject], options) => add(api, 'allow', subject, options),
  disallow: (api, [subject], options) => lift(api.disallow(targetOf(subject, options)), 'allowlist', options),
  allowlist: (api, _, { search }) =>
    shown(api.allowlist({ search, ...EVERYTHING }), (page) =>
      listingsView(page, search ? 'No entry matches.' : 'The allowlist is empty.'),
    ),

  ...LIST_ACTIONS,
} satisfies Record<string, Action>;

export type ActionName = keyof typeof ACTIONS;

export function run(name: ActionName, args: string[], options: Options): Promise<void> {
  return withApi(options, async (api) => {
    const action: Action = ACTIONS[name];
    const output = await action(api, args, options).catch((error: unknown) => {
      throw name === 'import' ? error : withKeyHint(error);
    });
    if (output) console.log(options.json ? printableJson(output[0]) : output[1]());
  });
}
