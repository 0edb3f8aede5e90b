// How the command line and the dashboard tell an event.
import type { History, HistoryEvent } from './api.ts';
import { count, plural, span } from './wording.ts';

type Terms = NonNullable<HistoryEvent['replaced']>;

const REFUSAL_REASONS: Record<string, string> = {
  limited: 'over the limit',
  banned: 'banned',
  denied: 'on the deny list',
  'too-costly': 'the cost is above the limit',
  unavailable: 'the store was unavailable',
  overloaded: 'shed under overload',
  'missing-key': 'the key was missing',
};

const LISTS = { ban: 'blacklist', allow: 'allowlist', quota: 'quotas', plan: 'plans' };

function term({ until }: Terms, at: number): string {
  return until === undefined ? 'until lifted' : `for ${span(until - at)}`;
}

function former({ replaced, at }: HistoryEvent): string {
  if (!replaced) return '';
  const { quota, plan, until, reason } = replaced;
  const value = typeof quota === 'number' ? count(quota) : plan;
  const left = until === undefined ? (value === undefined ? 'until lifted' : undefined) : `${span(until - at)} left`;
  return ` (was: ${[value, left, reason].filter(Boolean).join(', ')})`;
}

function bulkChange({ type, list, batch, feed, added = 0, removed = 0 }: HistoryEvent): string {
  const where = LISTS[list!];
  if (type === 'feed') return `Feed ${feed} added ${count(added)} to the ${where} and removed ${count(removed)}`;
  const entries = plural(added || removed, 'entry', 'entries');
  const done = added > 0 ? `Imported ${entries} to the ${where}` : `Removed ${entries} from the ${where}`;
  return batch === undefined ? done : `${done} (batch ${batch})`;
}

function change(event: HistoryEvent): string {
  const { type, at, until, reason, quota, plan, offences = 0 } = event;
  const timed = until === undefined ? '' : ` ${term(event, at)}`;
  const note = `${reason ? `: ${reason}` : ''}${offences > 1 ? `, ${offences} bans in a row` : ''}`;
  switch (type) {
    case 'ban':
      return `Banned ${term(event, at)}${note}`;
    case 'allow':
      return `Put on the allowlist ${term(event, at)}${note}`;
    case 'unban':
      return 'Unbanned';
    case 'disallow':
      return 'Taken off the allowlist';
    case 'quota':
      return typeof quota === 'number' ? `Quota set to ${count(quota)}${timed}` : 'Quota cleared';
    case 'plan':
      return plan ? `Plan set to ${plan}${timed}` : 'Plan cleared';
    case 'reset':
      return 'Usage reset';
    case 'outage':
      return `Outage: ${event.cause}`;
    case 'recovery':
      return `The store is back after ${span(event.durationMs!)}`;
    default:
      return bulkChange(event);
  }
}

function banBehind({ feed, batch, cause }: HistoryEvent): string {
  const details = [feed && `feed ${feed}`, batch && `import ${batch}`, cause].filter(Boolean).join(': ');
  return details && ` (${details})`;
}

export function whatHappened(event: HistoryEvent): string {
  const { type, reason = '' } = event;
  if (type === 'refused')
    return `Refused ${plural(event.count!, 'request')}: ${REFUSAL_REASONS[reason] ?? reason.replaceAll('-', ' ')}${banBehind(event)}`;
  if (event.count !== undefined) return `${count(event.count)} more of type ${type}, too many to keep one by one`;
  return `${change(event)}${former(event)}${event.isUnconfirmed ? '; the store did not confirm it' : ''}`;
}

/** What stands in place of the key for an event that has none. */
export function keylessSubject({ isForAll, count: many }: HistoryEvent): string | undefined {
  return isForAll ? '(all)' : many === undefined ? undefined : '(others)';
}

export function ruleAndLimit({ rule, limit }: HistoryEvent): string | undefined {
  return limit === undefined ? rule : `${rule}.${limit}`;
}

/** Who made the change; for an outage, who saw it. */
export function author({ by, instance }: HistoryEvent): string | undefined {
  if (!by) return instance;
  if (by.via === 'rule' || by.via === 'feed') return by.via;
  const who = [by.user, by.address, by.via === 'code' && instance].filter(Boolean).join(', ');
  return `${by.via === 'api' ? 'API' : by.via}${who && ` (${who})`}`;
}

/** What a reader has to know before taking the events for all that happened. */
export function historyCaveats({ unnamed = 0, isTelemetryOff }: History): string[] {
  const flood = `${plural(unnamed, 'refusal')} in this time could not be put down to a client, as in a flood.`;
  return [...(isTelemetryOff ? ['Telemetry is switched off here.'] : []), ...(unnamed > 0 ? [flood] : [])];
}
