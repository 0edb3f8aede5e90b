import { RangeMap } from '../../../common/range-map.ts';
import { rangesOf } from '../../../options/addresses.ts';
import { parseClient } from '../../../policy/client.ts';
import type { Emit, LogEntry } from '../entry.ts';
import type { Lead, TextLayout } from '../layouts/text.ts';

/** What a line says if it is in that layout. */
export interface Candidate {
  readonly layout: TextLayout;
  readonly entry: LogEntry;
}

/** So many lines may wait for later ones to show the layout. */
const MOST_HELD = 1000;

const PRIVATE_RANGES = RangeMap.of(rangesOf('private'));

function hasPrivatePeer({ entry }: Candidate): boolean {
  const client = parseClient(entry.peer, 128);
  return client !== undefined && PRIVATE_RANGES.find(client.address) === true;
}

/**
 * Two addresses at the start of a line can be the host and the peer, the peer and a forwarded address, or the reverse.
 * The client chooses one of them, so the line must not decide for itself: it is read like most clear lines of its log.
 */
export class LeadVote {
  /** Lines that were read with no clear line to go by. */
  guesses = 0;
  private readonly votes: Record<Lead, number> = { peer: 0, host: 0, forwarded: 0 };
  private readonly held: (readonly Candidate[])[] = [];
  private isHolding = true;

  constructor(private readonly emit: Emit) {}

  /** Takes every way to read a line, the likeliest first. Requests are passed on in the order of their lines. */
  add(candidates: readonly Candidate[]): void {
    const { lead, isDistinctive } = candidates[0].layout;
    const isClear = candidates.length === 1;
    if (lead && (isClear || isDistinctive)) this.votes[lead]++;
    if (isClear && this.held.length === 0) this.emit(candidates[0].entry);
    else if (!this.isHolding) this.emit(this.choose(candidates).entry);
    else if (this.held.push(candidates) === MOST_HELD) this.release();
  }

  /** Passes on the lines that wait. No later one does. */
  release(): void {
    this.isHolding = false;
    for (const candidates of this.held.splice(0)) this.emit(this.choose(candidates).entry);
  }

  private choose(candidates: readonly Candidate[]): Candidate {
    if (candidates.length === 1) return candidates[0];
    const votesFor = ({ layout }: Candidate): number => this.votes[layout.lead!];
    const best = candidates.reduce((kept, other) => (votesFor(other) > votesFor(kept) ? other : kept));
    if (votesFor(best) > 0) return best;
    this.guesses++;
    // A private address is the likelier proxy.
    const last = candidates.at(-1)!;
    return hasPrivatePeer(last) && !candidates.every(hasPrivatePeer) ? last : best;
  }
}
