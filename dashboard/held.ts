import { useRef, useState } from 'preact/hooks';
import { useSession } from './session.ts';

/** A list stands still for this long after the pointer has come to rest on one of its buttons. */
const HOLD_MS = 10_000;

/**
 * Keeps a refresh from moving the rows while the pointer is aiming at a button. A change made on this page, or one of
 * `inputs`, shows at once. `onPointer` is for the list's `pointermove` and `pointerleave`.
 */
export function useHeld<T>(latest: T, inputs: unknown[]) {
  const cause = JSON.stringify([useSession().revision, ...inputs]);
  const [held, setHeld] = useState<{ data: T; cause: string }>();
  const timer = useRef(0);
  const isHeld = held?.cause === cause;

  function onPointer({ type, target }: PointerEvent) {
    clearTimeout(timer.current);
    const isAiming = type === 'pointermove' && (target as Element).closest('[data-action]:not([aria-disabled])');
    if (!isAiming) return setHeld(undefined);
    if (!isHeld) setHeld({ data: latest, cause });
    timer.current = window.setTimeout(() => setHeld(undefined), HOLD_MS);
  }
  return { shown: isHeld ? held.data : latest, isHeld, onPointer };
}
