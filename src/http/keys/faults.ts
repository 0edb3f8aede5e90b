import type { KeyFault } from '../../policy/decision.ts';

/** Why a request's value for a key cannot be told. `onMissingKey` never applies to these. */
export class Fault {
  constructor(readonly reason: KeyFault) {}
}

/** The request holds several candidates for a key, and the application might read any of them. */
export const AMBIGUOUS = new Fault('ambiguous-key');
export const INVALID_TOKEN = new Fault('invalid-token');
export const UNVERIFIABLE = new Fault('unverifiable-token');
export const UNREADABLE = new Fault('unreadable-body');
export const TOO_LARGE = new Fault('body-too-large');
/** The process has no memory to spare for the body. */
export const OVERLOADED = new Fault('overloaded');
