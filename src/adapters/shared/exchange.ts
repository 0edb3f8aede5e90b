import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import onHeaders from 'on-headers';
import type { Admission } from '../../http/answers/admission.ts';
import type { Progress } from '../../overload/slots.ts';
import { type Abandoned, watchAbandoned } from './abandoned.ts';
import { isUploading } from './node-body.ts';
import { tapResponse } from './node-tap.ts';

/** After a hang-up, a handler that gives no sign of its end keeps its slot for at most this many leases. */
const SILENT_LEASES = 40;
/** The same for an event stream, as a time. */
const SILENT_EVENTS_MS = 5000;

const waiting = new WeakMap<Socket, Set<() => void>>();

/** A pipelined response that still waits for its turn hears nothing when the connection closes. */
function watchersOf(socket: Socket): Set<() => void> {
  let watchers = waiting.get(socket);
  if (!watchers) {
    waiting.set(socket, (watchers = new Set()));
    socket.once('close', () => watchers!.forEach((watcher) => watcher()));
  }
  return watchers;
}

/**
 * Follows an admitted request on a Node server to its end, and finishes the admission then. A client that hangs up does
 * not end the handler's work, so its slot stays taken until the handler is seen to end.
 */
export class Exchange implements Abandoned, Progress {
  private isClosed = false;
  private isAborted = false;
  private isPiped = false;
  /** How many promises of the handler's are pending. */
  private working = 0;
  /** The listeners for `close` that were there before the handler began. */
  private readonly listenersBefore: number;

  constructor(
    private readonly request: IncomingMessage,
    private readonly response: ServerResponse,
    private readonly admission: Admission,
    private readonly header = (name: string): unknown => response.getHeader(name),
  ) {
    admission.watch(this);
    const tap = admission.tapWith(header);
    if (tap) tapResponse(response, tap);
    if (admission.needsHead) onHeaders(response, () => this.beforeHead());
    if (admission.readsHeaders && !response.headersSent) {
      // Until a header has been set, Node keeps no record of those that are passed to `writeHead`.
      response.setHeader('x-weirgate', '');
      response.removeHeader('x-weirgate');
    }
    const watchers = response.socket ? undefined : watchersOf(request.socket);
    // Shims such as serverless-http emit `finish` before the response reads as ended.
    const onClose = (hasFinished = false): void => {
      watchers?.delete(onClose);
      if (!this.isClosed) this.closed(hasFinished);
    };
    watchers?.add(onClose);
    this.listenersBefore = this.closeListeners();
    response.on('finish', () => onClose(true)).on('close', onClose);
    response.on('pipe', () => {
      this.isPiped = true;
      if (this.isClosed) this.finish();
    });
    if (response.writableFinished || request.socket.destroyed) onClose();
  }

  get isUploading(): boolean {
    return isUploading(this.request);
  }

  get isAnswering(): boolean {
    return this.response.headersSent;
  }

  get isAtWork(): boolean {
    return this.working > 0;
  }

  /** Tells of a promise that settles when the handler ends. */
  follow(work: Promise<unknown>): void {
    this.working++;
    const done = (): void => {
      // The framework has yet to turn the handler's result into a status and headers.
      if (--this.working === 0 && this.isClosed) setImmediate(() => this.finish());
    };
    work.then(done, done);
  }

  finishIfEnded(): void {
    if (this.response.writableEnded) this.finish();
  }

  private beforeHead(): void {
    const { response, admission } = this;
    admission.answerBegan(response.statusCode);
    const own = [response.getHeader('set-cookie') ?? []].flat().map(String);
    const cookies = admission.withCookies(response.statusCode, own);
    if (cookies !== own) response.setHeader('set-cookie', cookies);
  }

  private closed(hasFinished: boolean): void {
    const { request, response, admission } = this;
    this.isClosed = true;
    this.isAborted = !hasFinished && !response.writableEnded;
    if (!this.isAborted || admission.hangUpWaitMs === 0) return this.finish();
    // `end` emits this only on an HTTP/1 response that has had its turn on the connection.
    response.once('prefinish', () => this.finish());
    const { readableEnded, errored } = request.socket;
    const isCutByServer = request.httpVersionMajor === 1 && !readableEnded && !errored;
    // Streams seldom call `end` when their reader goes. A pipe stops, and so does a handler that listens for that.
    const isEvents = String(this.header('content-type')).startsWith('text/event-stream');
    const hasStopped = isCutByServer || this.isPiped || (isEvents && this.closeListeners() > this.listenersBefore);
    if (hasStopped && !this.isAtWork) return this.finish();
    const silentMs = admission.hangUpWaitMs * (admission.holdsLease ? SILENT_LEASES : 1);
    watchAbandoned(new WeakRef(this), admission, response.statusCode, isEvents ? SILENT_EVENTS_MS : silentMs);
  }

  private closeListeners(): number {
    return this.request.listenerCount('close') + this.response.listenerCount('close');
  }

  private finish(): void {
    this.admission.finish({ status: this.response.statusCode, aborted: this.isAborted, header: this.header });
  }
}
