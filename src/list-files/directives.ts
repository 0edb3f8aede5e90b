// Lists that are written as another program's statements: nginx, Apache, ipset and Tor's exit list.
import { type Findings, type ListName, notAnAddress } from './findings.ts';
import { parseSpan, resemblesAddress } from './notation.ts';
import { quoted } from './quoting.ts';

/** Each pattern captures the addresses of one statement. */
const DIRECTIVES: [pattern: RegExp, list?: ListName | 'exception'][] = [
  [/^(?:deny from|deny|require not ip) (.+)/i, 'ban'],
  [/^(?:allow from|allow|require ip) (.+)/i, 'allow'],
  [/^add \S+ (\S+) (?:.* )?nomatch\b/, 'exception'],
  [/^add \S+ (\S+)/],
  [/^ExitAddress (\S+)/],
];

/** `<RequireNone>` is left out, as it reverses the lines within it. */
export const APACHE_SECTION = /^<\/?(?:Require(?:All|Any)|Limit|Files(?:Match)?|Directory|Location|IfModule)\b[^>]*>$/i;
/** Statements that list nobody. */
const SETUP =
  /^(?:(?:order|satisfy|require all) |(?:create|flush|ExitNode|Published|LastStatus|Downloaded|@type) |(?:http|server|location)\b[^;]*\{$|\}$)/i;

function statementsOn(line: string): string[] {
  const [code] = line.split('#', 1);
  return code.split(';').map((statement) => statement.trim().replace(/\s+/g, ' '));
}

function parseDirective(statement: string): { operands: string[]; list?: ListName | 'exception' } | undefined {
  for (const [pattern, list] of DIRECTIVES) {
    const match = pattern.exec(statement);
    if (match) return { operands: match[1].replaceAll('"', '').split(' '), list };
  }
  return undefined;
}

/** Whether the line shows that its file is made of directives. A title such as `Deny list` does not. */
export function isDirective(line: string): boolean {
  if (!/^\s*(?:deny|allow|require|add|ExitAddress)\s/i.test(line)) return false;
  const operand = parseDirective(statementsOn(line)[0])?.operands[0] ?? '';
  return operand.toLowerCase() === 'all' || resemblesAddress(operand);
}

export function readDirectives(line: string, place: number, findings: Findings): void {
  for (const statement of statementsOn(line)) {
    if (statement === '' || SETUP.test(statement) || APACHE_SECTION.test(statement)) continue;
    const { operands, list } = parseDirective(statement) ?? { operands: [statement] };
    for (const operand of operands) {
      const span = parseSpan(operand);
      if (span && list === 'exception') findings.exception(place, span, 'it is marked nomatch');
      else if (span) findings.address(place, span, { list: list as ListName | undefined });
      else if (list && /^(?:all|unix:)$/i.test(operand)) findings.skip(place, `'${operand}' names no address`);
      else if (operand !== statement) findings.mistake(place, notAnAddress(operand));
      else
        findings.mistake(place, `${quoted(statement, 'this')} is no rule that allows or denies an address. Remove it.`);
    }
  }
}
