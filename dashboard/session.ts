import { createContext } from 'preact';
import { useContext, useEffect, useState } from 'preact/hooks';
import type { AdminApi, Target } from '../src/admin/api.ts';
import { RemoteError } from '../src/admin/remote.ts';

export interface Session {
  api: AdminApi;
  /** Grows with every change made from this page. */
  revision: number;
  /** Announces a change, and has everything on the page loaded again. */
  changed: (message: string) => void;
  /** Runs an action that has no form of its own, and announces its message or its failure. */
  act: (action: () => Promise<string>) => void;
  lookUp: (target: Target) => void;
  signOut: (cause?: string) => void;
}

export const SessionContext = createContext<Session>(undefined!);
export const useSession = (): Session => useContext(SessionContext);

export const REJECTED = 'The server does not accept this token.';
export const isRejection = (error: unknown): boolean => error instanceof RemoteError && error.status === 401;

export interface Polled<T> {
  /** The last answer, which is kept through failures. */
  data?: T;
  problem?: string;
}

/** Loads now, after every change, and `intervalMs` after each answer while the tab is in view. */
export function usePolled<T>(load: (api: AdminApi) => Promise<T>, intervalMs: number, inputs: unknown[]): Polled<T> {
  const { api, revision, signOut } = useSession();
  const [state, setState] = useState<Polled<T>>({});

  useEffect(() => {
    let isCurrent = true;
    let timer: number | undefined;
    async function poll() {
      try {
        const data = await load(api);
        if (isCurrent) setState({ data });
      } catch (error) {
        if (isRejection(error)) return signOut(REJECTED);
        if (isCurrent) setState(({ data }) => ({ data, problem: (error as Error).message }));
      }
      if (isCurrent) wait();
    }
    function wait() {
      timer = window.setTimeout(() => (document.hidden ? wait() : void poll()), intervalMs);
    }
    void poll();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [revision, ...inputs]);

  return state;
}

/** A form's submit handler, with whether it is under way and why it failed. */
export function useSubmit(submit: (values: Record<string, string>, form: FormData) => Promise<void>) {
  const [state, setState] = useState<{ isBusy?: boolean; problem?: string }>({});
  function onSubmit(event: SubmitEvent) {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement, event.submitter);
    setState({ isBusy: true });
    submit(Object.fromEntries(form) as Record<string, string>, form).then(
      () => setState({}),
      (error: Error) => setState({ problem: error.message }),
    );
  }
  return { ...state, onSubmit };
}
