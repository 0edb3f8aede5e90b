import type { ComponentChildren } from 'preact';
import { useEffect, useId, useRef } from 'preact/hooks';
import type { Target } from '../src/admin/api.ts';
import { printable } from '../src/common/printable.ts';
import { useSession } from './session.ts';

interface Parent {
  children?: ComponentChildren;
}

export type Tone = 'allowed' | 'refused' | 'banned' | 'shadow' | 'good' | 'plain';

/** Text from a client. Invisible characters are spelled out, and its direction cannot spill into its neighbours. */
export function Foreign({ text }: { text: string }) {
  return <bdi title={printable(text)}>{printable(text)}</bdi>;
}

export function ClientLink({ target }: { target: Target }) {
  const { lookUp } = useSession();
  return (
    <button class="link key" onClick={() => lookUp(target)}>
      <Foreign text={target.subject} />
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
  /** `number` is set flush right, `main` takes the room that is left, and `wide` is left out on a narrow screen. */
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
    <table>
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
              <td class={column.class}>{column.cell(row)}</td>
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
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current!.showModal();
    return () => void setTimeout(() => opener?.focus());
  }, []);
  return (
    <dialog
      ref={dialog}
      class={props.class}
      aria-labelledby={titleId}
      onClose={props.onClose}
      onMouseDown={(event) => event.target === dialog.current && props.onClose()}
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
    </dialog>
  );
}
