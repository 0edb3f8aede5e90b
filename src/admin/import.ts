// Checks a list file, and works out what importing it would do.
import { inField, invalidOption, show, WeirgateError } from '../common/errors.ts';
import { yieldToTraffic } from '../common/slices.ts';
import { checkOptions, readChoice, readFlag, readText } from '../common/values.ts';
import type { Engine } from '../engine/engine.ts';
import { type Addition, effectOf, withBatch } from '../engine/lists/batches.ts';
import { LISTING_FIELDS, readTerm, type Subject } from '../engine/lists/list-editor.ts';
import { entryId } from '../engine/lists/lists.ts';
import { reviseSlice, syncAndSweep } from '../engine/lists/revise.ts';
import { POLICY_SCOPE } from '../engine/rule.ts';
import { unpack } from '../list-files/prepare-list.ts';
import { prepareInThread } from '../list-files/thread.ts';
import { USUAL_MAX_PERCENT } from '../options/feeds.ts';
import type { ImportInput, ImportReport, NamedList } from './api.ts';
import type { Fleet, KnownRule } from './fleet.ts';
import type { Step } from './import-jobs.ts';
import type { BatchRecord } from './import-records.ts';
import { widthProblem } from './import-wording.ts';
import { banPrefix, limiterNames, policyRules, rulesNamed, subjectReader } from './targets.ts';

const FLAGS = ['force', 'replace', 'dryRun', 'background'] as const;
const MAX_REASON_LENGTH = 500;
const MAX_NAME_LENGTH = 255;

export interface ImportPlan {
  readonly report: ImportReport;
  readonly record: BatchRecord;
  readonly steps: Step[];
}

function optionalText(field: string, value: unknown, maxLength: number): string | undefined {
  return value === undefined || value === '' ? undefined : inField(field, () => readText(value, maxLength));
}

function rulesToBind(name: string | undefined, known: readonly KnownRule[]): readonly KnownRule[] {
  const named = rulesNamed(name, known);
  if (name === undefined || limiterNames(named).length === 0 || policyRules(named).length > 0)
    return policyRules(named);
  throw invalidOption(
    `${show(name)} is a limiter made in code, and an import binds only the rules of a server or a middleware. ` +
      'For a limiter, ban or allow each key by itself, with the same rule.',
  );
}

/** As `subjectReader`, but its errors do not repeat the key. */
function keyReader(list: 'ban' | 'allow', rules: readonly KnownRule[]): (key: string) => Subject[] {
  const subjectsFor = subjectReader(list, rules);
  return (key) => {
    try {
      return subjectsFor(key, 'key');
    } catch (error) {
      if (!(error instanceof WeirgateError)) throw error;
      const problem = error.problem.replace(/; got .*/s, '.');
      throw new WeirgateError(error.code, `nothing was imported, as a key in the file does not fit a rule: ${problem}`);
    }
  };
}

/** Changes nothing. Throws if anything in the file is wrong, if it is too wide, or if the lists have no room for it. */
export async function planImport(engine: Engine, fleet: Fleet, input: ImportInput, batch: string): Promise<ImportPlan> {
  checkOptions(input, ['text', 'list', 'rule', 'name', ...FLAGS, ...LISTING_FIELDS]);
  const { text: content, force, replace = false } = input;
  if (typeof content !== 'string') throw invalidOption(`expected the file's text; got ${typeof content}`, 'text');
  for (const flag of FLAGS) readFlag(input, flag);
  const namedList = inField('list', () => readChoice<NamedList>(input.list ?? 'bans', ['bans', 'allowlist']));
  const list = namedList === 'bans' ? 'ban' : 'allow';
  const givenMs = input.for === undefined ? undefined : readTerm(input.for);
  const givenReason = optionalText('reason', input.reason, MAX_REASON_LENGTH);
  const name = optionalText('name', input.name, MAX_NAME_LENGTH);

  const survey = await fleet.survey();
  const rules = rulesToBind(input.rule, survey.rules);
  const subjectsFor = keyReader(list, rules);
  const { slices, firstKeys, spared, listedShare, ...counts } = await prepareInThread({
    content,
    list,
    ipv6Prefix: banPrefix(rules),
    sparedProxies: force ? undefined : await fleet.trustedProxies(survey.ruleSetIds),
  });
  const isTooWide = !force && 100 * listedShare > USUAL_MAX_PERCENT[namedList];
  if (isTooWide && !input.dryRun)
    throw new WeirgateError('WIDE_RANGE', `nothing was imported. ${widthProblem(counts.share, spared)}`);
  await syncAndSweep(engine);
  const since = engine.now();

  function additionsIn(slice: Uint8Array): Addition[] {
    return unpack(slice).flatMap(([rowKind, text, ownReason, ownMs]) => {
      const [until, reason] = [since + (givenMs ?? ownMs ?? Infinity), ownReason ?? givenReason];
      const subjects = rowKind === 'key' ? subjectsFor(text) : [{ kind: rowKind, subject: text }];
      return subjects.map(({ kind, subject }) => ({
        list,
        scope: POLICY_SCOPE,
        kind,
        subject,
        batch,
        since,
        until,
        reason,
      }));
    });
  }

  const effects = { added: 0, changed: 0, kept: 0 };
  let newPlaces = 0;
  for (const slice of slices) {
    for (const addition of additionsIn(slice)) {
      const current = engine.lists.entries.get(entryId(addition));
      effects[effectOf(current, addition, replace)]++;
      if (!current) newPlaces++;
    }
    await yieldToTraffic();
  }
  engine.lists.checkRoom(newPlaces);

  const { added, changed, kept } = effects;
  return {
    report: {
      imported: counts.addresses + counts.keys,
      ...counts,
      firstKeys: firstKeys.map(({ key }) => subjectsFor(key)[0].subject),
      keyLines: firstKeys.map(({ line }) => line),
      changed,
      kept,
      needForce: spared,
      isTooWide,
    },
    record: {
      id: batch,
      list: namedList,
      name,
      startedAt: since,
      status: 'importing',
      done: 0,
      total: added + changed + kept,
    },
    steps: slices.map((slice) => async () => {
      const additions = additionsIn(slice);
      await reviseSlice(engine, additions, (current, addition) => withBatch(current, addition, replace));
      return additions.length;
    }),
  };
}
