import 'uplot/dist/uPlot.min.css';
import './styles/base.css';
import './styles/layout.css';
import './styles/data.css';
import './styles/sources.css';
import { render } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Shell } from './shell.tsx';
import { SignIn } from './sign-in.tsx';

const TOKEN = 'weirgate-token';

/** Takes the token out of a signed-in link, so that it does not stay in the address bar. */
function currentToken(): string | null {
  const linked = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('token');
  if (linked) {
    sessionStorage.setItem(TOKEN, linked);
    history.replaceState(null, '', location.pathname);
  }
  return sessionStorage.getItem(TOKEN);
}

/** The token is kept for this tab alone and sent as a header. With no cookie, another site has nothing to ride on. */
function App() {
  const [token, setToken] = useState(currentToken);
  const [problem, setProblem] = useState<string>();

  useEffect(() => addEventListener('hashchange', () => setToken(currentToken())), []);

  function signIn(accepted: string) {
    sessionStorage.setItem(TOKEN, accepted);
    setToken(accepted);
  }

  function signOut(cause?: string) {
    sessionStorage.removeItem(TOKEN);
    setProblem(cause);
    setToken(null);
  }

  return token ? (
    <Shell key={token} token={token} onSignOut={signOut} />
  ) : (
    <SignIn problem={problem} onAccepted={signIn} />
  );
}

render(<App />, document.getElementById('app')!);
