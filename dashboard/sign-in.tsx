import { useEffect, useRef } from 'preact/hooks';
import { remoteApi } from '../src/admin/remote.ts';
import { Problem } from './parts.tsx';
import { isRejection, REJECTED, useSubmit } from './session.ts';

export function SignIn({ problem, onAccepted }: { problem?: string; onAccepted: (token: string) => void }) {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => field.current?.focus(), []);

  const form = useSubmit(async (values) => {
    const token = values.token.trim();
    if (!/^[ -~]+$/.test(token)) throw new Error(REJECTED);
    // Any other failure, such as a store that is down, is for the dashboard itself to show.
    await remoteApi(location.href, token)
      .quotas({ limit: 1 })
      .catch((error: unknown) => {
        if (isRejection(error)) throw new Error(REJECTED);
      });
    onAccepted(token);
  });

  return (
    <main class="sign-in">
      <form class="card" onSubmit={form.onSubmit}>
        <h1 class="brand">
          <img src="icon.svg" alt="" /> weirgate
        </h1>
        <input hidden autocomplete="username" value="weirgate" />
        <label>
          Admin token
          <input ref={field} name="token" type="password" autocomplete="current-password" required />
        </label>
        <Problem>{form.problem ?? problem}</Problem>
        <button class="primary" disabled={form.isBusy}>
          Sign in
        </button>
        <p class="muted">
          It is <code>admin.token</code> in the config file. If none is set, the server prints one when it starts.
        </p>
      </form>
    </main>
  );
}
