import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Target } from '../src/admin/api.ts';
import { remoteApi } from '../src/admin/remote.ts';
import { ActivityPage } from './activity.tsx';
import { ClientPanel } from './client-panel.tsx';
import { NamedList } from './lists.tsx';
import { Overview } from './overview.tsx';
import { pageInAddress, useWindowEvent } from './place.ts';
import { PlanPage } from './plans.tsx';
import { explain } from './problems.ts';
import { QuotaPage } from './quotas.tsx';
import { type LookUpTarget, type Notice, type Session, SessionContext } from './session.ts';
import { Toast } from './toast.tsx';

const PAGES = {
  overview: { title: 'Overview', content: <Overview /> },
  activity: { title: 'Activity', content: <ActivityPage /> },
  blacklist: { title: 'Blacklist', content: <NamedList key="bans" list="bans" /> },
  allowlist: { title: 'Allowlist', content: <NamedList key="allowlist" list="allowlist" /> },
  plans: { title: 'Plans', content: <PlanPage /> },
  quotas: { title: 'Quotas', content: <QuotaPage /> },
};

/** How long a notice stays: longer if there is more to read in it, or something to undo. */
const NOTICE_MS = { plain: 6000, rich: 60_000 };

function currentPage(): keyof typeof PAGES {
  const name = pageInAddress();
  return Object.hasOwn(PAGES, name) ? (name as keyof typeof PAGES) : 'overview';
}

function LookUp({ onLookUp }: { onLookUp: (target?: Target) => void }) {
  const field = useRef<HTMLInputElement>(null);
  useWindowEvent('keydown', (event) => {
    const isTyping = event.target instanceof HTMLInputElement && event.target.checkVisibility();
    if (event.key !== '/' || isTyping || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    // The client panel is modal, so the field cannot take the focus while that is open.
    document.querySelector<HTMLDialogElement>('dialog.drawer')?.close();
    onLookUp(undefined);
    field.current!.focus();
  });
  function onSubmit(event: SubmitEvent) {
    event.preventDefault();
    const subject = field.current!.value.trim();
    field.current!.value = '';
    if (!subject) return;
    // Or closing the panel would give the focus back to the field, which would take the next `/` for text.
    field.current!.blur();
    onLookUp({ subject });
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
  const [target, setTarget] = useState<LookUpTarget>();
  const [revision, setRevision] = useState(0);
  const [notice, setNotice] = useState<Notice>();
  const [isActing, setActing] = useState(false);
  const [dialogs, setDialogs] = useState(0);

  useWindowEvent('hashchange', () => setPage(currentPage()));
  useEffect(() => {
    const isRich = notice?.undo !== undefined || notice?.isFailure || notice?.warnings?.length;
    const timer = setTimeout(() => setNotice(undefined), NOTICE_MS[isRich ? 'rich' : 'plain']);
    return () => clearTimeout(timer);
  }, [notice]);

  const session = useMemo((): Session => {
    function changed(news: string | Notice) {
      setNotice(typeof news === 'string' ? { text: news } : news);
      setRevision((last) => last + 1);
    }
    function act(action: () => Promise<string | Notice>) {
      setActing(true);
      void action()
        .catch((error: unknown) => ({ text: explain(error, true), isFailure: true }))
        .then(changed)
        .finally(() => setActing(false));
    }
    function addDialog() {
      setDialogs((open) => open + 1);
      return () => setDialogs((open) => open - 1);
    }
    const api = remoteApi(location.href, token, { via: 'dashboard' });
    const dismiss = () => setNotice(undefined);
    return { api, revision, notice, dismiss, changed, act, isActing, addDialog, lookUp: setTarget, signOut: onSignOut };
  }, [revision, notice, isActing]);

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
      {target && (
        <ClientPanel
          key={target}
          target={target}
          onClose={() => setTarget((open) => (open === target ? undefined : open))}
        />
      )}
      {dialogs === 0 && <Toast />}
    </SessionContext.Provider>
  );
}
