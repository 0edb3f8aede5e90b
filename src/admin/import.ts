import { type AddressRange, formatAddress, formatRange, readRange } from '../common/address.ts';
import { inField, invalidOption, show } from '../common/errors.ts';
import { checkOptions, readChoice } from '../common/values.ts';
import type { Engine } from '../engine/engine.ts';
import { LISTING_FIELDS, type Subject } from '../engine/lists/list-editor.ts';
import { type AddressEntry, describePlace, type Skipped } from '../list-files/findings.ts';
import { ownNetworks } from '../list-files/own-networks.ts';
import { readList } from '../list-files/read-list.ts';
import { spanOf } from '../list-files/spans.ts';
import { MAX_DURATION_MS, parseDuration } from '../options/duration.ts';
import type { ImportApi, ImportInput, ImportReport, ListingOptions } from './api.ts';
import type { Fleet } from './fleet.ts';
import { editorOf } from './listings.ts';
import { policyRules, rulesNamed, subjectReader } from './targets.ts';

const KEYS_NAMED = 5;
const SKIPS_NAMED = 20;

function describeRanges(ranges: readonly AddressRange[]): string {
  if (ranges.length === 1) return formatRange(ranges[0]);
  return `${formatAddress(ranges[0].base)}-${formatAddress(spanOf(ranges.at(-1)!).last)}`;
}

/** Lists write "for good" as a duration of many years. */
function ownDuration({ forMs }: AddressEntry): number | undefined {
  return forMs !== undefined && forMs <= MAX_DURATION_MS ? forMs : undefined;
}

/** Adds a list file's entries: all of them or, if anything in it is wrong, none. Of repeats the first is kept. */
async function importList(engine: Engine, fleet: Fleet, input: ImportInput): Promise<ImportReport> {
  checkOptions(input, ['text', 'list', 'rule', 'force', ...LISTING_FIELDS]);
  const { text, force = false } = input;
  if (typeof text !== 'string') throw invalidOption(`expected the file's text; got ${show(text)}`, 'text');
  if (typeof force !== 'boolean') throw invalidOption(`expected true or false; got ${show(force)}`, 'force');
  const list =
    inField('list', () => readChoice(input.list ?? 'bans', ['bans', 'allowlist'])) === 'bans' ? 'ban' : 'allow';
  const forMs = input.for === undefined ? undefined : inField('for', () => parseDuration(input.for));
  const { rules, ruleSetIds } = await fleet.survey();
  const subjectsFor = subjectReader(list, rulesNamed(input.rule, policyRules(rules)));
  const ownNetworkIn = list === 'ban' && !force ? ownNetworks(await fleet.trustedProxies(ruleSetIds)) : undefined;
  const { entries, skipped } = readList(text, list);

  /** The ban of a single IPv6 address holds its whole prefix. */
  function storedRanges({ ranges, isOneAddress }: AddressEntry): readonly AddressRange[] {
    if (!isOneAddress || typeof ranges[0]?.base !== 'bigint') return ranges;
    return subjectsFor(formatRange(ranges[0]), 'address').map(({ subject }) => readRange(subject));
  }

  const additions: [Subject, ListingOptions][] = [];
  const addresses = new Set<string>();
  const listedKeys = new Map<string, string>();
  const spared: Skipped[] = [];
  for (const entry of entries) {
    const reason = entry.reason ?? input.reason;
    if (entry.kind === 'key') {
      if (listedKeys.has(entry.key)) continue;
      const subjects = subjectsFor(entry.key, 'key');
      listedKeys.set(entry.key, subjects[0].subject);
      for (const subject of subjects) additions.push([subject, { for: forMs, reason }]);
      continue;
    }
    const stored = storedRanges(entry);
    const own = ownNetworkIn?.(stored);
    if (own) {
      spared.push({ place: entry.place, cause: `${describeRanges(entry.ranges)} would ban ${own}` });
      continue;
    }
    entry.ranges.forEach((range, index) => {
      const written = formatRange(range);
      if (addresses.has(written)) return;
      addresses.add(written);
      const subject = stored[index] === range ? written : formatRange(stored[index]);
      additions.push([
        { kind: 'address', subject },
        { for: forMs ?? ownDuration(entry), reason },
      ]);
    });
  }
  await editorOf(engine, list).add(additions);

  const firstSkipped = [...spared.slice(0, SKIPS_NAMED), ...skipped.slice(0, SKIPS_NAMED)].slice(0, SKIPS_NAMED);
  return {
    imported: addresses.size + listedKeys.size,
    addresses: addresses.size,
    keys: listedKeys.size,
    firstKeys: [...listedKeys.values()].slice(0, KEYS_NAMED),
    skipped: spared.length + skipped.length,
    needForce: spared.length,
    firstSkipped: firstSkipped.map(({ place, cause }) => `${describePlace(place)}: ${cause}`),
  };
}

export function importOperations(engine: Engine, fleet: Fleet): ImportApi {
  return { import: (input) => importList(engine, fleet, input) };
}
