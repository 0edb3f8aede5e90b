import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Target } from '../src/admin/api.ts';
import { remoteApi } from '../src/admin/remote.ts';
import { ClientPanel } from './client-panel.tsx';
import { NamedList } from './lists.tsx';
import { Overview } from './overview.tsx';
import { PlanPage } from './plans.tsx';
import { QuotaPage } from './quotas.tsx';
import { type Session, SessionContext } from './session.ts';

const PAGES = {
  overview: { title: 'Overview', content: <Overview /> },
  blacklist: { title: 'Blacklist', content: <NamedList key="bans" list="bans" /> },
  allowlist: { title: 'Allowlist', content: <NamedList key="allowlist" list="allowlist" /> },
  plans: { title: 'Plans', content: <PlanPage /> },
  quotas: { title: 'Quotas', content: <QuotaPage /> },
};

const NOTICE_MS = 6000;

function currentPage(): keyof typeof PAGES {
  const name = location.hash.slice(1);
  return Object.hasOwn(PAGES, name) ? (name as keyof typeof PAGES) : 'overview';
}

function useWindowEvent<Name extends keyof WindowEventMap>(
  name: Name,
  listener: (event: WindowEventMap[Name]) => void,
) {
  useEffect(() => {
    addEventListener(name, listener);
    return () => removeEventListener(name, listener);
  }, []);
}

function LookUp({ onLookUp }: { onLookUp: (target: Target) => void }) {
  const field = useRef<HTMLInputElement>(null);
  useWindowEvent('keydown', (event) => {
    if (event.key !== '/' || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    field.current!.focus();
  });
  function onSubmit(event: SubmitEvent) {
    event.preventDefault();
    const subject = field.current!.value.trim();
    field.current!.value = '';
    if (subject) onLookUp({ subject });
  }
  return (
    <form class="look-up" role="search" onSubmit={onSubmit}>
      <input
        ref={field}
        aria-label="Look up a client"
        placeholder="Look up an address or key"
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
      />
      <kbd aria-hidden="true">/</kbd>
    </form>
  );
}

export function Shell({ token, onSignOut }: { token: string; onSignOut: (cause?: string) => void }) {
  const [page, setPage] = useState(currentPage);
  const [target, setTarget] = useState<Target>();
  const [revision, setRevision] = useState(0);
  const [notice, setNotice] = useState<{ text: string; isFailure?: boolean }>();
  const toast = useRef<HTMLDivElement>(null);

  useWindowEvent('hashchange', () => setPage(currentPage()));
  useEffect(() => {
    // Shown anew each time, which puts it above a dialog that is open.
    toast.current!.togglePopover(false);
    toast.current!.togglePopover(notice !== undefined);
    const timer = setTimeout(() => setNotice(undefined), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);

  const session = useMemo((): Session => {
    const changed = (text: string) => {
      setNotice({ text });
      setRevision((last) => last + 1);
    };
    return {
      api: remoteApi(location.href, token),
      revision,
      changed,
      act: (action) =>
        void action().then(changed, (error: Error) => setNotice({ text: error.message, isFailure: true })),
      lookUp: setTarget,
      signOut: onSignOut,
    };
  }, [revision]);

  return (
    <SessionContext.Provider value={session}>
      <header class="top">
        <h1 class="brand">
          <img src="icon.svg" alt="" /> weirgate
        </h1>
        <nav>
          {Object.entries(PAGES).map(([name, { title }]) => (
            <a href={`#${name}`} aria-current={name === page ? 'page' : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <LookUp onLookUp={setTarget} />
        <button class="quiet" onClick={() => onSignOut()}>
          Sign out
        </button>
      </header>
      <main>{PAGES[page].content}</main>
      {target && <ClientPanel key={target} target={target} onClose={() => setTarget(undefined)} />}
      <div ref={toast} popover="manual" class={notice?.isFailure ? 'toast failure' : 'toast'} role="status">
        {notice?.text}
      </div>
    </SessionContext.Provider>
  );
}
