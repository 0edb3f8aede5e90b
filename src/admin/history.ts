import { parseRange } from '../common/address.ts';
import { inField } from '../common/errors.ts';
import { digest, readKey } from '../common/keys.ts';
import { checkOptions, readChoice, readInteger, readText } from '../common/values.ts';
import type { Engine } from '../engine/engine.ts';
import { MAX_DURATION_MS, parseDuration } from '../options/duration.ts';
import { deviceKeys } from '../policy/devices/places.ts';
import { generalLog, type HistoryLine, logFor, logsOf, MAX_LINES, type Stream } from '../telemetry/history/logs.ts';
import { recordHistory } from '../telemetry/history/recorder.ts';
import { MINUTE_MS, minuteOf } from '../telemetry/statistics/pages.ts';
import { CATEGORIES, type Category, type HistoryApi, type HistoryQuery } from './api.ts';
import type { Fleet, KnownRule } from './fleet.ts';
import { newestFirst, searchLogs, withoutId } from './history-reader.ts';
import { ruleAndLimit } from './history-wording.ts';
import { holds } from './ranges.ts';
import { locate, readClient, rulesNamed } from './targets.ts';

const DEFAULT_LIMIT = 1000;
const MAX_LIMIT = 10_000;
const MAX_RULE_LENGTH = 200;

const STREAMS_OF: Record<Category, Stream[]> = {
  changes: ['operators', 'code'],
  bans: ['bans'],
  refusals: ['refusals'],
  outages: ['outages'],
};

/** Every form in which the subject may have been stored. */
async function namesOf(
  engine: Engine,
  { subject, kind }: HistoryQuery,
  rules: readonly KnownRule[],
): Promise<Set<string>> {
  const client = readClient({ subject: subject!, kind }, rules);
  const names = [readKey(client.text), ...locate(client).map(({ key }) => key)];
  const devices =
    client.kind === 'key' ? await Promise.all(rules.map(({ rule }) => deviceKeys(engine, rule, client.text))) : [];
  return new Set([...names, ...names.map(digest), ...devices.flat().map(([, key]) => key)]);
}

/** Whether an event is about the subject itself, or about a range around it. */
function concerning(
  names: Set<string>,
  kind: HistoryQuery['kind'],
  rules: readonly KnownRule[],
): (line: HistoryLine) => boolean {
  // Under any other rule, a key that reads like a range is only what some client sent.
  const byNetwork = new Set(rules.filter(({ rule }) => rule.key.name === 'network').map(({ rule }) => rule.name));
  const ranges = kind === 'key' ? [] : [...names].flatMap((name) => parseRange(name) ?? []);
  return (line) => {
    if (line.key === undefined || names.has(line.key)) return line.key !== undefined;
    const isRange = line.kind === 'address' || byNetwork.has(line.rule ?? '');
    const outer = isRange && line.key.includes('/') ? parseRange(line.key) : undefined;
    return outer !== undefined && ranges.some((inner) => holds(outer, inner));
  };
}

/** From this call on, the changes that this process makes are recorded too. */
export function historyOperations(engine: Engine, fleet: Fleet): HistoryApi {
  const recorder = recordHistory(engine);

  async function countUnnamed(since: number, isOfRule: (line: HistoryLine) => boolean): Promise<number> {
    const finds = (line: HistoryLine): boolean => line.key === undefined && isOfRule(line);
    const lines = await searchLogs(engine.logs, { logs: [generalLog('refusals')], since, limit: MAX_LINES, finds });
    return lines.reduce((sum, { count }) => sum + count!, 0);
  }

  return {
    async history(query) {
      checkOptions(query, ['subject', 'kind', 'rule', 'since', 'only', 'limit']);
      const keptMs = engine.telemetry ? engine.telemetry.historyMs : MAX_DURATION_MS;
      const backMs = inField('since', () => parseDuration(query.since ?? keptMs));
      const limit = inField('limit', () => readInteger(query.limit ?? DEFAULT_LIMIT, 1, MAX_LIMIT));
      const only = query.only === undefined ? CATEGORIES : [inField('only', () => readChoice(query.only, CATEGORIES))];
      const rule = query.rule === undefined ? undefined : inField('rule', () => readText(query.rule, MAX_RULE_LENGTH));
      // This also waits for a store that is starting, whose time is not known before.
      await engine.listStore.sync();
      const rules = (query.subject ?? rule) === undefined ? [] : (await fleet.survey()).rules;
      const names = query.subject === undefined ? undefined : await namesOf(engine, query, rules);
      await recorder?.flush();

      const now = engine.now();
      const since = Math.max(0, now - Math.min(backMs, keptMs));
      // Refusals are dated by the first of their minute.
      const sinceMinute = minuteOf(since) * MINUTE_MS;
      const isOfRule = (line: HistoryLine): boolean =>
        rule === undefined || line.rule === rule || ruleAndLimit(line) === rule;
      const isOfSubject = names && concerning(names, query.kind, rules);
      const isFiltered = isOfSubject !== undefined || rule !== undefined;
      const finds = (line: HistoryLine): boolean => isOfRule(line) && (isOfSubject?.(line) ?? true);
      const found: HistoryLine[][] = [];
      for (const stream of only.flatMap((category) => STREAMS_OF[category])) {
        const logs = names ? [undefined, ...names].map((name) => logFor(stream, name)) : logsOf(stream);
        found.push(
          await searchLogs(engine.logs, {
            logs: [...new Set(logs)],
            since: stream === 'refusals' ? sinceMinute : since,
            limit,
            mentions: rule && JSON.stringify(rule.split('.')[0]).slice(0, -1),
            finds: isFiltered ? finds : undefined,
          }),
        );
      }
      const events = found.flatMap((lines) => lines.slice(0, limit)).sort(newestFirst);
      // A rule that no longer runs may have events. With none, the name is more likely a slip.
      if (events.length === 0 && !rules.some((known) => rule?.startsWith(`${known.rule.name}.`)))
        rulesNamed(rule, rules);
      return {
        now,
        events: events.map(withoutId),
        hasMore: found.some((lines) => lines.length > limit),
        ...(names && { unnamed: await countUnnamed(sinceMinute, isOfRule) }),
        ...(!engine.telemetry && { isTelemetryOff: true }),
      };
    },
  };
}
