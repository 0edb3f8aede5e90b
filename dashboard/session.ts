import { createContext } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import type { AdminApi, Target, Undoable } from '../src/admin/api.ts';
import { RemoteError } from '../src/admin/remote.ts';
import { explain } from './problems.ts';

/** What the page says about a change. */
export interface Notice extends Undoable {
  text: string;
  warnings?: string[];
  isFailure?: boolean;
}

export interface LookUpTarget extends Target {
  /** The subject was not copied from the page, and so may be a credential. */
  isTyped?: boolean;
}

export interface Session {
  api: AdminApi;
  /** Grows with every change made from this page. */
  revision: number;
  notice: Notice | undefined;
  dismiss: () => void;
  /** Announces a change, and has everything on the page loaded again. */
  changed: (notice: string | Notice) => void;
  /** Runs an action that has no form of its own, and announces its outcome or its failure. */
  act: (action: () => Promise<string | Notice>) => void;
  isActing: boolean;
  /** Counts a dialog as open, until the returned function is called. */
  addDialog: () => () => void;
  lookUp: (target: LookUpTarget) => void;
  signOut: (cause?: string) => void;
}

export const SessionContext = createContext<Session>(undefined!);
export const useSession = (): Session => useContext(SessionContext);

export const REJECTED = 'The server does not accept this token.';
export const isRejection = (error: unknown): boolean => error instanceof RemoteError && error.status === 401;

export interface Polled<T> {
  /** The last answer, which is kept through failures unless it was to another question. */
  data?: T;
  problem?: string;
  error?: unknown;
}

/** Loads now, after every change, and `intervalMs` after each answer while the tab is in view. */
export function usePolled<T>(load: (api: AdminApi) => Promise<T>, intervalMs: number, inputs: unknown[]): Polled<T> {
  const { api, revision, signOut } = useSession();
  const [state, setState] = useState<Polled<T>>({});
  const answered = useRef(inputs);

  useEffect(() => {
    let isCurrent = true;
    let timer: number | undefined;
    async function poll() {
      try {
        const data = await load(api);
        if (!isCurrent) return;
        answered.current = inputs;
        setState({ data });
      } catch (error) {
        if (isRejection(error)) return signOut(REJECTED);
        if (!isCurrent) return;
        const isSame = inputs.every((input, at) => input === answered.current[at]);
        setState(({ data }) => ({ data: isSame ? data : undefined, problem: explain(error), error }));
      }
      wait();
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

/** A form's submit handler, with whether it is under way and why it failed. If the form has gone by then, the page tells why. */
export function useSubmit(submit: (values: Record<string, string>, form: FormData) => Promise<void>) {
  const [state, setState] = useState<{ isBusy?: boolean; problem?: string; error?: unknown }>({});
  // There is none before signing in.
  const session = useSession() as Session | undefined;
  const isShown = useRef(true);
  useEffect(() => () => void (isShown.current = false), []);

  function fail(error: unknown) {
    const problem = explain(error, true);
    if (isShown.current) setState({ problem, error });
    else session?.changed({ text: problem, isFailure: true });
  }
  function onSubmit(event: SubmitEvent) {
    event.preventDefault();
    if (state.isBusy) return;
    const form = new FormData(event.currentTarget as HTMLFormElement, event.submitter);
    setState({ isBusy: true });
    submit(Object.fromEntries(form) as Record<string, string>, form).then(() => setState({}), fail);
  }
  return { ...state, onSubmit, forget: () => setState(({ isBusy }) => ({ isBusy })) };
}
