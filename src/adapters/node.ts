import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import type { MaybePromise } from '../common/maybe-promise.ts';
import type { Decision } from '../engine/verdict.ts';
import type { PolicyOptions } from '../http/options.ts';
import type { Answer, HttpPolicy } from '../http/policy.ts';
import { Exchange } from './shared/exchange.ts';
import { handedOver } from './shared/hand-over.ts';
import { asError, createPolicy, mount, type Mounted } from './shared/mount.ts';
import { nodeReader } from './shared/node-request.ts';
import { refuseUpgrade, sendRefusal, setHeaders } from './shared/node-response.ts';

export type * from './shared/types.ts';

declare module 'node:http' {
  interface IncomingMessage {
    /** weirgate's decision, if a rule applied to this request. */
    rateLimit?: Decision;
  }
}

/** Runs the handler. If it takes an argument, it is also called with any error from the policy's functions. */
export type Next = (error?: unknown) => unknown;

export interface Middleware<Req extends IncomingMessage = IncomingMessage> extends Mounted<Req> {
  /** Calls `next` if the request is admitted, and answers it otherwise. */
  (request: Req, response: ServerResponse, next: Next): void;
  /** Gives whether the request is admitted; if not, it has been answered. */
  (request: Req, response: ServerResponse): MaybePromise<boolean>;
  /** For the server's `upgrade` event, which no middleware sees. A concurrency slot is held until the socket closes. */
  upgrade(request: IncomingMessage, socket: Duplex, next: () => void): void;
}

const SERVER_ERROR = { status: 500, headers: () => ({}), body: () => '' };

function proceed<Req>(request: IncomingMessage, response: ServerResponse, answer: Answer<Req>, next?: Next): boolean {
  if (answer.decision) request.rateLimit = handedOver(request.rateLimit, answer.decision);
  if (!answer.allowed) {
    sendRefusal(response, answer);
    return false;
  }
  setHeaders(response, answer);
  const exchange = answer.needsFinish ? new Exchange(request, response, answer) : undefined;
  const work = next?.();
  if (exchange && work instanceof Promise) exchange.follow(work);
  return true;
}

/** A `next` that takes no error would run the handler for a request that was never counted. */
function fail(response: ServerResponse, thrown: unknown, next: Next | undefined): false {
  const error = asError(thrown);
  if (next && next.length > 0) {
    next(error);
  } else {
    process.emitWarning(error);
    if (!response.headersSent) response.writeHead(500).end();
  }
  return false;
}

async function upgrade<Req>(policy: HttpPolicy<Req>, request: IncomingMessage, socket: Duplex): Promise<boolean> {
  // Node has taken its own error listener off, so a reset would end the process.
  socket.on('error', () => socket.destroy());
  try {
    const answer = await policy.evaluate(request as Req);
    if (answer.decision) request.rateLimit = handedOver(request.rateLimit, answer.decision);
    if (!answer.allowed) {
      refuseUpgrade(request, socket, answer);
      return false;
    }
    answer.answerBegan(101);
    const finish = (): void => answer.finish({ status: 101, aborted: true });
    if (socket.destroyed) finish();
    else if (answer.needsFinish) socket.once('close', finish);
    return !socket.destroyed;
  } catch (error) {
    process.emitWarning(asError(error));
    refuseUpgrade(request, socket, SERVER_ERROR);
    return false;
  }
}

/** Middleware for `node:http`, and for Connect and its kin. */
export function rateLimit<Req extends IncomingMessage = IncomingMessage>(options: PolicyOptions<Req>): Middleware<Req> {
  const policy = createPolicy<Req>(options, nodeReader);

  function limit(request: Req, response: ServerResponse, next?: Next): MaybePromise<boolean> {
    let answer: MaybePromise<Answer<Req>>;
    try {
      answer = policy.evaluate(request);
    } catch (error) {
      return fail(response, error, next);
    }
    if (!(answer instanceof Promise)) return proceed(request, response, answer, next);
    return answer.then(
      (given) => proceed(request, response, given, next),
      (error) => fail(response, error, next),
    );
  }

  limit.upgrade = (request: IncomingMessage, socket: Duplex, next: () => void): void => {
    void upgrade(policy, request, socket).then((isAdmitted) => isAdmitted && next());
  };
  return mount(limit, policy);
}
