import { type ErrorCode, WeirgateError } from '../../../common/errors.ts';

/** Why a request got no usable answer. */
export class Failure extends WeirgateError {
  /** If so, it must never be sent again. */
  readonly mayHaveRun: boolean;
  /** What Redis replied, if it did. */
  readonly reply: string | undefined;

  constructor(code: ErrorCode, problem: string, mayHaveRun: boolean, reply?: string) {
    super(code, problem);
    this.mayHaveRun = mayHaveRun;
    this.reply = reply;
  }

  /** The same cause, for a request that was or was not on its way. */
  withRun(mayHaveRun: boolean): Failure {
    return new Failure(this.code, this.problem, mayHaveRun);
  }

  /** While a slot migrates, only a script with one key is sure to run. */
  get isMigrating(): boolean {
    return this.reply?.startsWith('TRYAGAIN') ?? false;
  }

  /** Whether the server is full or cannot save, so that it is still the primary and can be read. */
  get refusesOnlyWrites(): boolean {
    return /\b(OOM|MISCONF|NOREPLICAS)\b/.test(this.reply ?? '');
  }

  /** Whether the fault lies with this request or its keys, and not with the server. */
  get isIsolated(): boolean {
    return this.code === 'STORE_UNAVAILABLE' && this.reply !== undefined && !REFUSED_BEFORE_RUNNING.test(this.reply);
  }
}

export const REDIRECT = /^(MOVED|ASK|TRYAGAIN)\b/;

/** States in which a server refuses a script, or its first write, so that nothing was charged. */
const REFUSED_BEFORE_RUNNING =
  /\b(READONLY|OOM|LOADING|BUSY|MASTERDOWN|CLUSTERDOWN|NOREPLICAS|MISCONF|CROSSSLOT|max number of clients)\b/;
const BAD_LOGIN = /\b(NOAUTH|WRONGPASS)\b|invalid password|protected mode/i;
const FORBIDDEN = /\bNOPERM\b|ACL failure|user executing the script|unknown command/i;

export function unconfirmed({ code, problem }: Failure): Failure {
  return new Failure(code, `${problem}. The change may or may not have been made`, true);
}

export function unreachable(server: string, cause: string, mayHaveRun: boolean): Failure {
  return new Failure('STORE_UNAVAILABLE', `Redis at ${server} ${cause}`, mayHaveRun);
}

/** Tells a mistake in the settings from an outage. */
export function failureFrom(server: string, error: Error & { code?: string }): Failure {
  // A server that does not know a command echoes its arguments, which may be a password.
  const text = error.message.replace(/(, with args beginning with| script: \w{40}).*/s, '').slice(0, 300);
  if (text.includes('No such master'))
    return unreachable(server, 'is not known to the sentinels; check sentinel.name', false);
  if (BAD_LOGIN.test(text)) {
    return new Failure(
      'STORE_AUTH',
      `Redis at ${server} refused the login; check the user name and password (${text})`,
      false,
      text,
    );
  }
  if (FORBIDDEN.test(text)) {
    const problem = `Redis at ${server} denied permission; give the user the ACL in docs/redis.md (${text})`;
    return new Failure('STORE_PERMISSION', problem, true, text);
  }
  if (error.name !== 'ReplyError') {
    const cause = /maxRetriesPerRequest|Stream isn't writeable/.test(text)
      ? 'the connection closed'
      : text || error.code;
    return unreachable(server, `is unreachable (${cause})`, true);
  }
  const hint = text.startsWith('CROSSSLOT')
    ? '; it is part of a Cluster, so use the cluster option instead of url'
    : '';
  const mayHaveRun = !REFUSED_BEFORE_RUNNING.test(text) && !REDIRECT.test(text);
  return new Failure('STORE_UNAVAILABLE', `Redis at ${server} answered "${text}"${hint}`, mayHaveRun, text);
}

export function storeClosed(): WeirgateError {
  return new WeirgateError('STORE_CLOSED', 'the store is closed. Call close() after the last request.');
}
