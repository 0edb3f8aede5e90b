import { useEffect, useRef } from 'preact/hooks';
import { printable } from '../src/common/printable.ts';
import { ActionButton } from './action-button.tsx';
import { useSession } from './session.ts';

/** The last change's outcome. An open dialog shows it itself, as nothing outside a modal dialog can be clicked. */
export function Toast() {
  const { api, notice, act, dismiss } = useSession();
  const toast = useRef<HTMLDivElement>(null);
  // Not before its dialog is open, or that would lie above it.
  useEffect(() => void toast.current!.togglePopover(notice !== undefined), [notice]);
  const { text = '', warnings = [], undo, isFailure } = notice ?? {};

  async function undoChange() {
    await api.undo({ undo: undo! });
    return 'The change is undone.';
  }
  return (
    <div ref={toast} popover="manual" class={isFailure ? 'toast failure' : 'toast'} role="status">
      {notice && (
        <>
          <div>
            {printable(text)}
            {warnings.map((warning) => (
              <p class="warning">{printable(warning)}</p>
            ))}
          </div>
          {undo !== undefined && (
            <ActionButton key={undo} onClick={() => act(undoChange)}>
              Undo
            </ActionButton>
          )}
          <button class="quiet" aria-label="Dismiss" onClick={dismiss}>
            ✕
          </button>
        </>
      )}
    </div>
  );
}
