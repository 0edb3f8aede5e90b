import type { AddressRange } from '../common/address.ts';
import { WeirgateError } from '../common/errors.ts';
import { printable } from '../common/printable.ts';
import { quoted } from './quoting.ts';
import { rangesIn, type Span, SpanIndex, subtract } from './spans.ts';

export type ListName = 'ban' | 'allow';

/** A line's number, or the path to a value of a JSON document. */
export type Place = number | string;

export interface AddressEntry {
  readonly kind: 'address';
  readonly place: Place;
  /** Several if the file gave a dash range, or made an exception inside the range. */
  readonly ranges: readonly AddressRange[];
  /** The file named a single address, as opposed to a range that leaves one. */
  readonly isOneAddress: boolean;
  readonly reason?: string;
  /** How long the file says that the entry holds. */
  readonly forMs?: number;
}

export interface KeyEntry {
  readonly kind: 'key';
  readonly line: number;
  readonly key: string;
  readonly reason?: string;
}

/** Something in the file that is left out on purpose. */
export interface Skipped {
  readonly place: Place;
  readonly cause: string;
}

export interface ListContent {
  /** In the file's order, with its repeats. */
  readonly entries: (AddressEntry | KeyEntry)[];
  readonly skipped: Skipped[];
}

export interface Details {
  reason?: string;
  forMs?: number;
  /** The list that the file puts the entry on, if it says. */
  list?: ListName;
}

export const MAX_LINES = 1_000_000;
const MAX_RANGES = 1_000_000;
const MAX_MISTAKES_NAMED = 10;
const MAX_REASON_LENGTH = 200;

export function describePlace(place: Place): string {
  return typeof place === 'number' ? `line ${place}` : place;
}

export function unreadable(problem: string): WeirgateError {
  return new WeirgateError('INVALID_ADDRESS', problem);
}

export function tooMany(most: number, things: string): WeirgateError {
  return new WeirgateError('LIST_FULL', `a list may have at most ${most.toLocaleString('en-US')} ${things}`);
}

export function notAnAddress(text: string): string {
  return `${quoted(text, 'the entry')} is not an address or a range. Write it like 192.0.2.1, 192.0.2.0/24 or 192.0.2.1-192.0.2.9, with no port.`;
}

function shortened(reason: string | undefined): string | undefined {
  return reason?.trim().slice(0, MAX_REASON_LENGTH).toWellFormed() || undefined;
}

/** Collects what the readers of each format find in one file that is meant for `list`. */
export class Findings {
  /** How many addresses, keys, skips and mistakes there have been. */
  count = 0;
  private readonly found: (KeyEntry | { kind: 'span'; place: Place; span: Span; details: Details })[] = [];
  private readonly exceptions: Span[] = [];
  private readonly skipped: Skipped[] = [];
  private readonly mistakes: string[] = [];

  constructor(private readonly list: ListName) {}

  address(place: Place, span: Span, details: Details = {}): void {
    if (details.list === undefined || details.list === this.list) {
      this.tally();
      this.found.push({ kind: 'span', place, span, details });
    } else {
      this.exception(place, span, `the file ${details.list === 'allow' ? 'allows' : 'denies'} this address`);
    }
  }

  /** Skips the span, and also cuts it out of every entry that holds it. */
  exception(place: Place, span: Span, cause: string): void {
    this.skip(place, cause);
    this.exceptions.push(span);
  }

  key(line: number, key: string, reason: string | undefined): void {
    this.tally();
    this.found.push({ kind: 'key', line, key, reason: shortened(reason) });
  }

  skip(place: Place, cause: string): void {
    this.tally();
    this.skipped.push({ place, cause });
  }

  /** Throws once there are more mistakes than an error names. */
  mistake(place: Place, problem: string): void {
    if (this.mistakes.length === MAX_MISTAKES_NAMED) throw this.refusal('and more');
    this.count++;
    this.mistakes.push(printable(`${describePlace(place)}: ${problem}`));
  }

  /** Throws if there was any mistake. */
  content(): ListContent {
    if (this.mistakes.length > 0) throw this.refusal();
    const exceptions = new SpanIndex(this.exceptions);
    let size = 0;
    const entries = this.found.map((entry): AddressEntry | KeyEntry => {
      if (entry.kind === 'key') return entry;
      const { place, span, details } = entry;
      const candidates = exceptions.startingIn(span);
      const holes = candidates.filter(({ last }) => last <= span.last);
      const ranges = holes.length > 0 ? subtract(span, holes).flatMap(rangesIn) : rangesIn(span);
      // Exceptions count too, so that many of them in many ranges cannot take quadratic time.
      if ((size += Math.max(ranges.length, candidates.length)) > MAX_RANGES) throw tooMany(MAX_RANGES, 'CIDR ranges');
      const isOneAddress = span.first === span.last;
      return { kind: 'address', place, ranges, isOneAddress, reason: shortened(details.reason), forMs: details.forMs };
    });
    return { entries, skipped: this.skipped };
  }

  private tally(): void {
    if (++this.count > MAX_RANGES) throw tooMany(MAX_RANGES, 'entries');
  }

  private refusal(...ending: string[]): WeirgateError {
    return unreadable(['nothing was imported:', ...this.mistakes, ...ending].join('\n  '));
  }
}
