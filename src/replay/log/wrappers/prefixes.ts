// What log collectors put before a line. Each pattern starts at the first character and skips no free text, so what a
// client wrote further on cannot pass for a prefix.
import { ISO_TIME } from '../layouts/template.ts';
import type { Wrapped } from './wrapped.ts';

const raw = String.raw;

const PRIORITY = raw`<\d{1,3}>`;
const CLOCK = raw`\d\d:\d\d:\d\d(?:\.\d{1,9})?`;

/** Those of RFC 3164, of rsyslog, and of journalctl's `short-full`, `short-unix` and `short-monotonic`. */
const SYSLOG_TIME = [
  raw`\p{L}{3,4}\.? {1,2}\d\d?(?: \d{4})? ${CLOCK}`,
  ISO_TIME,
  raw`(?:\p{L}{2,4} )?\d{4}-\d\d-\d\d ${CLOCK}(?: [A-Z]{3,5}| ?[+-][\d:]{2,5})?`,
  raw`\d{10}\.\d{6}`,
  raw`\[ {0,5}\d{1,9}\.\d{6}\]`,
].join('|');

/** BusyBox adds the facility and the severity. */
const SYSLOG_HOST = raw`[\w.:-]{1,255} (?:[a-z\d]{3,8}\.[a-z]{3,7} )?`;
const SYSLOG_TAG = raw`[\w./@-]{1,128}(?:\[[\w.-]{1,64}\])?:`;
const STRUCTURED_DATA = raw`(?:-|(?:\[(?:[^\]"]|"(?:[^"\\]|\\.)*")*\])+)`;

/** A name has a letter, which an IPv4 address has not. */
const HAS_LETTER = raw`(?=[\d.-]{0,63}[A-Za-z_])`;
const KUBERNETES_LABEL = raw`${HAS_LETTER}[a-z\d][a-z\d-]{0,62}`;
const POD = raw`${HAS_LETTER}[a-z\d][a-z\d.-]{0,252}`;

/** The first that fits is taken off. */
const PREFIXES = Object.values({
  cri: raw`${ISO_TIME} (?<stream>stdout|stderr) (?<part>[FP])(?: |$)`,
  rfc5424: raw`(?:${PRIORITY})?1 (?:${ISO_TIME}|-)(?: \S{1,255}){4} ${STRUCTURED_DATA}(?: |$)`,
  rfc3164: raw`(?:${SYSLOG_TIME}) (?:${SYSLOG_HOST})??${SYSLOG_TAG}(?: |$)`,
  priority: PRIORITY,
  rsyslogRepeats: raw`message repeated (?<copies>\d{1,4}) times: \[(?=.*\]$)`,
  timestamps: raw`(?:${ISO_TIME}|\d\d-\d\d ${CLOCK})(?: |$)`,
  composeOrSwarm: raw`${HAS_LETTER}[\w.@-]{1,255} {1,255}\|(?: |$)`,
  kubectl: raw`\[pod/[\w./-]{1,320}\](?: |$)`,
});

/** The namespace, the pod and the container. They are bare words, so they count only at the start of a line. */
const STERN = raw`(?:${KUBERNETES_LABEL} )?${POD} ${KUBERNETES_LABEL} (?! *\|)`;

/** Most lines start with an address, and are spared the search. */
const START = raw`^(?!\d{1,3}\.\d{1,3}\.[\d.]{3,7} )`;

const INNER = new RegExp(`${START}(?:${PREFIXES.join('|')})`, 'su');
const OUTERMOST = new RegExp(`${START}(?:${[...PREFIXES, STERN].join('|')})`, 'su');

const ESCAPE = '\x1b';
const COLOUR = new RegExp(raw`${ESCAPE}\[[\d;]{0,32}[mK]`, 'g');

export function withoutColour(line: string): string {
  return line.includes(ESCAPE) ? line.replace(COLOUR, '') : line;
}

/** What follows the first prefix, if the line has one. */
export function afterPrefix(line: string, isOutermost: boolean): Wrapped | undefined {
  const prefix = (isOutermost ? OUTERMOST : INNER).exec(line);
  if (!prefix) return undefined;
  const { stream, part, copies } = prefix.groups as Partial<Record<string, string>>;
  if (copies) return { text: line.slice(prefix[0].length, -1), copies: Number(copies) };
  return { text: line.slice(prefix[0].length), stream, isPartial: part === 'P' };
}
