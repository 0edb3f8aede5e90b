import type { ButtonHTMLAttributes } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { useSession } from './session.ts';

/** Longer than the gap in a double click, and than it takes to notice that something has moved. */
const SETTLING_MS = 600;

/** Scrolling does not change it. */
function topOf(element: HTMLElement | null): number {
  return element ? element.offsetTop + topOf(element.offsetParent as HTMLElement | null) : 0;
}

/**
 * A button that changes something. It takes no click from a pointer just after it has appeared or moved, or after
 * another change, as that click was aimed at whatever was there before.
 */
export function ActionButton({
  onClick,
  ...props
}: ButtonHTMLAttributes<HTMLButtonElement> & { onClick?: () => void }) {
  const { revision, isActing } = useSession();
  const button = useRef<HTMLButtonElement>(null);
  const last = useRef({ state: '', timer: 0 });

  useLayoutEffect(() => {
    const element = button.current!;
    const state = [topOf(element), revision, isActing].join();
    if (state === last.current.state) return;
    clearTimeout(last.current.timer);
    element.ariaDisabled = 'true';
    last.current = { state, timer: isActing ? 0 : window.setTimeout(() => (element.ariaDisabled = null), SETTLING_MS) };
  });
  useEffect(() => () => clearTimeout(last.current.timer), []);

  function onAnyClick(event: MouseEvent) {
    // `detail` counts a pointer's clicks in a row, and is 0 for a key.
    const isStray = event.detail > 0 && button.current!.ariaDisabled === 'true';
    if (isStray || isActing) event.preventDefault();
    else onClick?.();
  }
  return <button {...props} ref={button} onClick={onAnyClick} data-action />;
}
