import { type Decision, Verdict } from '../../engine/verdict.ts';

/**
 * What belongs in `request.rateLimit`, or its like, which now holds `current`. Other limiters use that name too, and the
 * application may still read theirs while it tries a rule beside them.
 */
export function handedOver(current: unknown, decision: Decision | undefined): Decision | undefined {
  const isFree = current === undefined || current === null || current instanceof Verdict;
  return isFree && decision ? decision : (current as Decision | undefined);
}
