import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef } from 'preact/hooks';
import type { Target } from '../src/admin/api.ts';
import { printable } from '../src/common/printable.ts';
import { ActionButton } from './action-button.tsx';
import { useSession } from './session.ts';
import { Toast } from './toast.tsx';

interface Parent {
  children?: ComponentChildren;
}

export type Tone = 'allowed' | 'refused' | 'banned' | 'shadow' | 'good' | 'plain';

/** Text from a client. Invisible characters are spelled out, and its direction cannot spill into its neighbours. */
export function UntrustedText({ text }: { text: string }) {
  return <bdi title={printable(text)}>{printable(text)}</bdi>;
}

export function ClientLink({ target }: { target: Target }) {
  const { lookUp } = useSession();
  return (
    <button class="link key" onClick={() => lookUp(target)}>
      <UntrustedText text={target.subject} />
    </button>
  );
}

export function Badge({ tone, children }: Parent & { tone: Tone }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Meter({ tone, part, whole }: { tone: Tone; part: number; whole: number }) {
  return (
    <span class={`meter ${tone}`} aria-hidden="true">
      <span style={{ width: `${part > 0 ? Math.min(100, Math.max(2, (100 * part) / whole)) : 0}%` }} />
    </span>
  );
}

export function Problem({ children }: Parent) {
  return children ? (
    <p class="problem" role="alert">
      {children}
    </p>
  ) : null;
}

/** Asks before something that cannot be undone. The focus starts on the answer that changes nothing. */
export function Question({
  yes,
  onYes,
  onNo,
  children,
}: Parent & { yes: string; onYes: () => void; onNo: () => void }) {
  const no = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => no.current!.focus(), []);
  return (
    <div class="question" role="group" aria-label="Confirm">
      <p>{children}</p>
      <ActionButton class="danger" onClick={onYes}>
        {yes}
      </ActionButton>
      <button ref={no} onClick={onNo}>
        Cancel
      </button>
    </div>
  );
}

export function Empty({ title, children }: Parent & { title: string }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function Loading() {
  return (
    <div class="empty loading" role="status">
      Loading…
    </div>
  );
}

export function Card({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export interface Column<Row> {
  title: string;
  /** `number` is set flush right, `main` takes the room that is left, `half` half of it, and `short` no more than it needs. */
  class?: string;
  cell: (row: Row) => ComponentChildren;
}

/** Rows keep their elements by `id`, so that a refresh moves neither the focus nor a button under the pointer. */
export function Table<Row>({
  columns,
  rows,
  id,
}: {
  columns: Column<Row>[];
  rows: Row[];
  id: (row: Row) => unknown[];
}) {
  return (
    <table class="rows">
      <thead>
        <tr>
          {columns.map((column) => (
            <th class={column.class}>{column.title || <span class="unseen">Actions</span>}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={JSON.stringify(id(row))}>
            {columns.map((column) => (
              <td class={column.class} data-title={column.title}>
                {column.cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** A modal dialog, open while it is rendered. The browser traps the focus, and gives it back on closing. */
export function Dialog(props: Parent & { title: ComponentChildren; class?: string; onClose: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  const { addDialog } = useSession();
  useLayoutEffect(() => {
    const element = dialog.current!;
    element.showModal();
    const remove = addDialog();
    return () => {
      element.close();
      remove();
    };
  }, []);

  /** The scrollbar and the backdrop both count as the dialog itself, but only the backdrop lies outside it. */
  function onMouseDown({ target, clientX, clientY, detail }: MouseEvent) {
    const { left, right, top, bottom } = dialog.current!.getBoundingClientRect();
    const isOutside = clientX < left || clientX > right || clientY < top || clientY > bottom;
    // The second half of the double click that opened it must not close it.
    if (target === dialog.current && isOutside && detail <= 1) props.onClose();
  }
  return (
    <dialog
      ref={dialog}
      class={props.class}
      aria-labelledby={titleId}
      onClose={props.onClose}
      onMouseDown={onMouseDown}
    >
      <div>
        <header>
          <h2 id={titleId}>{props.title}</h2>
          <button class="quiet" aria-label="Close" onClick={props.onClose}>
            ✕
          </button>
        </header>
        {props.children}
      </div>
      <Toast />
    </dialog>
  );
}
