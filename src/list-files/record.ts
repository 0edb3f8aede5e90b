// Finds the address in a record: a row of a table, or a JSON object.
import { show } from '../common/errors.ts';
import { durationFromText } from '../options/duration.ts';
import { type FieldName, listNamedBy, type Role, UNNAMED } from './field-names.ts';
import { type Findings, type ListName, notAnAddress, type Place, tooMany } from './findings.ts';
import { networkOf, parseSpan, prefixLength, resemblesAddress, SCOPE_PREFIX, spanBetween } from './notation.ts';
import { plainName, quoted } from './quoting.ts';
import { isSameSpan, type Span } from './spans.ts';

export interface Field {
  readonly name: FieldName;
  readonly value: string;
}

/** A field that holds an address. It has no span if the address is malformed. */
interface Candidate extends Field {
  readonly span: Span | undefined;
}

const MAX_FIELDS = 1000;

/** Other systems' actions that are milder than a ban. */
const MILDER_ACTION = /^(?:captcha|throttle|(?:js_|managed_)?challenge)$/i;

export function unnamed(value: string): Field {
  return { name: UNNAMED, value };
}

export function holdsAddress(value: string): boolean {
  return resemblesAddress(value.replace(SCOPE_PREFIX, '')) || parseSpan(value) !== undefined;
}

function valueOf(fields: readonly Field[], role: Role): string | undefined {
  return fields.find(({ name, value }) => name.role === role && value !== '')?.value;
}

function candidatesIn(fields: readonly Field[]): Candidate[] {
  const candidates: Candidate[] = [];
  for (const { name, value } of fields) {
    if (name.role === 'reason' || (name.role === 'mask' && prefixLength(value) !== undefined)) continue;
    const span = parseSpan(value.replace(SCOPE_PREFIX, ''));
    if (span || holdsAddress(value)) candidates.push({ name, value, span });
  }
  return candidates;
}

/** One candidate for fields that together give a range: a start and an end, or an address and its mask. */
function combined(fields: readonly Field[], candidates: readonly Candidate[]): readonly Candidate[] {
  const [one, other] = candidates;
  const joined = (start: Candidate, rest: string, span: Span | undefined): Candidate => ({
    name: start.name,
    value: start.value + rest,
    span,
  });
  if (one.name === UNNAMED && candidates.length > 1 && one.span && other.span) {
    const next = fields[fields.findIndex(({ value }) => value === other.value) + 1]?.value ?? '';
    // With no heading, two addresses are a start and an end only if a prefix length confirms it, as in DShield's table.
    const network = networkOf(one.span.first, next);
    if (network && isSameSpan(network, { first: one.span.first, last: other.span.last })) {
      return [{ ...one, span: network }, ...candidates.slice(2).filter(({ value }) => value !== next)];
    }
    const masked = networkOf(one.span.first, other.value);
    return masked ? [{ ...one, span: masked }, ...candidates.slice(2)] : candidates;
  }

  const [start, end] = ['start', 'end'].map((role) => candidates.find(({ name }) => name.role === role));
  if (start && end) return [joined(start, `-${end.value}`, spanBetween(start.span?.first, end.span?.last))];
  const mask = fields.find(
    ({ name, value }) => name.role === 'mask' && /^[/\d]/.test(value) && !candidates.some((is) => is.name === name),
  )?.value;
  if (mask === undefined) return candidates;
  return candidates.map((each) =>
    each.span && each.span.first === each.span.last ? joined(each, `/${mask}`, networkOf(each.span.first, mask)) : each,
  );
}

/** The candidates whose names most plainly say that they are the record's subject. */
function bestNamed(candidates: readonly Candidate[]): readonly Candidate[] {
  const best = candidates.reduce((rank, { name }) => Math.max(rank, name.addressRank), 0);
  return candidates.length === 1 ? candidates : candidates.filter(({ name }) => name.addressRank === best);
}

/** One host's `ipv4` and `ipv6`. */
function isDualStack([one, other, surplus]: readonly Candidate[]): boolean {
  if (!other || surplus) return false;
  return (one.name.namesFamily || other.name.namesFamily) && typeof one.span?.first !== typeof other.span?.first;
}

/** What the record is about, if it says that this is no address: a country, a user name or a key. */
function otherScope(fields: readonly Field[], hasAddress: boolean): string | undefined {
  for (const { name, value } of fields) {
    const prefix = name.addressRank === 2 ? /^(country|as|username):/i.exec(value)?.[1] : undefined;
    const scope = name.role === 'scope' ? value : prefix;
    // A user name or a key may read like an address.
    if (/^(?:key|username)$/i.test(scope ?? '') || (name.text === 'kind' && value === 'key')) return scope ?? value;
    if (scope && !hasAddress && !/^(?:ip|range)/i.test(scope)) return scope;
  }
  return undefined;
}

/** Why a decision of CrowdSec, or a record like it, is not imported. */
function causeToSkip(fields: readonly Field[], hasAddress: boolean): string | undefined {
  const scope = otherScope(fields, hasAddress);
  if (scope) return `its scope is ${show(plainName(scope))}, not an address`;
  if (!hasAddress) return undefined;
  const milder = fields.find(({ name, value }) => name.role === 'action' && MILDER_ACTION.test(value));
  if (milder) return `its action is ${show(milder.value)}, not a ban`;
  return valueOf(fields, 'simulated')?.toLowerCase() === 'true' ? 'it is only simulated' : undefined;
}

function listOf(fields: readonly Field[]): ListName | undefined {
  for (const { name, value } of fields) {
    const list = name === UNNAMED || name.role === 'action' ? listNamedBy(value) : undefined;
    if (list) return list;
  }
  return undefined;
}

/** Reports the record's entry, or what is wrong with it. Reports nothing if it has no address and promises none. */
export function readRecord(fields: readonly Field[], place: Place, findings: Findings, list?: ListName): void {
  if (fields.length > MAX_FIELDS) throw tooMany(MAX_FIELDS, 'fields in a row or a record');
  const candidates = candidatesIn(fields);
  const cause = causeToSkip(fields, candidates.length > 0);
  if (cause) return findings.skip(place, cause);

  const chosen = candidates.length > 0 ? bestNamed(combined(fields, candidates)) : [];
  const subject = chosen.at(0);
  // Another field's address must not stand in for one that is missing from the field named for it.
  const unfilled = fields.find(({ name }) => name.promisesAddress && name.addressRank === 2);
  const isStandIn = unfilled && subject?.name.addressRank !== 2 && subject?.name.role !== 'start';
  const malformed = isStandIn ? unfilled : chosen.find(({ span }) => !span);
  if (malformed) return findings.mistake(place, notAnAddress(malformed.value));
  if (!subject) return;
  const rival = chosen.find(({ span }) => !isSameSpan(span!, subject.span!));
  if (rival && !isDualStack(chosen)) {
    const fix = `Keep one of them, name the right column or field ip, or write a range as first-last.`;
    return findings.mistake(
      place,
      `it is unclear whether ${quoted(subject.value, 'one address')} or ${quoted(rival.value, 'another')} is meant. ${fix}`,
    );
  }

  // Only in CrowdSec's layouts is a duration known to be that of the ban, and not that of an attack.
  const isDecision = subject.name.text.toLowerCase() === 'value' || SCOPE_PREFIX.test(subject.value);
  const duration = isDecision ? valueOf(fields, 'duration') : undefined;
  const forMs = duration === undefined ? undefined : Math.ceil(durationFromText(duration));
  if (forMs === 0 || duration?.startsWith('-')) return findings.skip(place, 'it has expired');
  if (Number.isNaN(forMs)) return findings.mistake(place, 'its duration is not one such as 4h or 1h30m.');

  const details = { reason: valueOf(fields, 'reason'), forMs, list: listOf(fields) ?? list };
  for (const { span } of rival ? chosen : [subject]) findings.address(place, span!, details);
}
