// Checks a list file, and works out what importing it would do.
import { inField, invalidOption, show } from '../common/errors.ts';
import { yieldToTraffic } from '../common/slices.ts';
import { checkOptions, readChoice, readText } from '../common/values.ts';
import type { Engine } from '../engine/engine.ts';
import { type Addition, effectOf, withBatch } from '../engine/lists/batches.ts';
import { LISTING_FIELDS, readTerm } from '../engine/lists/list-editor.ts';
import { entryId } from '../engine/lists/lists.ts';
import { reviseSlice, syncAndSweep } from '../engine/lists/revise.ts';
import { POLICY_SCOPE } from '../engine/rule.ts';
import { unpack } from '../list-files/prepare-list.ts';
import { prepareInThread } from '../list-files/thread.ts';
import { DEFAULT_IPV6_PREFIX } from '../options/policy.ts';
import type { ImportInput, ImportReport, NamedList } from './api.ts';
import type { Fleet } from './fleet.ts';
import type { Step } from './import-jobs.ts';
import type { BatchRecord } from './import-records.ts';
import { policyRules, rulesNamed, subjectReader } from './targets.ts';

const FLAGS = ['force', 'replace', 'dryRun', 'background'] as const;
const MAX_REASON_LENGTH = 500;
const MAX_NAME_LENGTH = 255;

export interface ImportPlan {
  readonly report: ImportReport;
  readonly record: BatchRecord;
  readonly steps: Step[];
}

export function checkFlag(field: string, value: unknown = false): void {
  if (typeof value !== 'boolean') throw invalidOption(`expected true or false; got ${show(value)}`, field);
}

function optionalText(field: string, value: unknown, maxLength: number): string | undefined {
  return value === undefined || value === '' ? undefined : inField(field, () => readText(value, maxLength));
}

/** Changes nothing. Throws if anything in the file is wrong, or if the lists have no room for it. */
export async function planImport(engine: Engine, fleet: Fleet, input: ImportInput, batch: string): Promise<ImportPlan> {
  checkOptions(input, ['text', 'list', 'rule', 'name', ...FLAGS, ...LISTING_FIELDS]);
  const { text: content, force, replace = false } = input;
  if (typeof content !== 'string') throw invalidOption(`expected the file's text; got ${show(content)}`, 'text');
  for (const flag of FLAGS) checkFlag(flag, input[flag]);
  const namedList = inField('list', () => readChoice<NamedList>(input.list ?? 'bans', ['bans', 'allowlist']));
  const list = namedList === 'bans' ? 'ban' : 'allow';
  const givenMs = input.for === undefined ? undefined : readTerm(input.for);
  const givenReason = optionalText('reason', input.reason, MAX_REASON_LENGTH);
  const name = optionalText('name', input.name, MAX_NAME_LENGTH);

  const survey = await fleet.survey();
  const rules = rulesNamed(input.rule, policyRules(survey.rules));
  const subjectsFor = subjectReader(list, rules);
  const { slices, firstKeys, spared, ...counts } = await prepareInThread({
    content,
    list,
    ipv6Prefix: rules[0]?.rule.ipv6Prefix ?? DEFAULT_IPV6_PREFIX,
    sparedProxies: force ? undefined : await fleet.trustedProxies(survey.ruleSetIds),
  });
  await syncAndSweep(engine);
  const since = engine.now();

  function additionsIn(slice: Uint8Array): Addition[] {
    return unpack(slice).flatMap(([rowKind, text, ownReason, ownMs]) => {
      const [until, reason] = [since + (givenMs ?? ownMs ?? Infinity), ownReason ?? givenReason];
      const subjects = rowKind === 'key' ? subjectsFor(text, 'key') : [{ kind: rowKind, subject: text }];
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
      firstKeys: firstKeys.map(({ key }) => subjectsFor(key, 'key')[0].subject),
      keyLines: firstKeys.map(({ line }) => line),
      changed,
      kept,
      needForce: spared,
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
