import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex, Writable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { isUploading } from '../../adapters/shared/node-body.ts';
import { setHeaders } from '../../adapters/shared/node-response.ts';
import type { Admission } from '../../http/answers/admission.ts';
import type { ResponseTap } from '../../llm/response-tap.ts';
import type { GatewayConfig } from '../config/schema.ts';
import { endInOneWrite, HttpError, sendProblem } from '../http-messages.ts';
import type { Monitor } from '../monitor.ts';
import type { CorsMemory } from './cors.ts';
import { headOf, publicOrigin, UpstreamHeaders } from './headers.ts';
import { usageFilterFor } from './model-calls.ts';
import { tunnel } from './upgrade.ts';
import type { WorkTimes } from './work-times.ts';

type Controller = Dispatcher.DispatchController;

const TIMEOUTS = new Set<unknown>(['UND_ERR_CONNECT_TIMEOUT', 'UND_ERR_HEADERS_TIMEOUT']);
const SMALL_CHUNK = 2048;
const REQUEST_TIMEOUT = 'HTTP/1.1 408 Request Timeout\r\nConnection: close\r\n\r\n';

/** What the relays of one gateway share. */
export interface Relaying {
  readonly config: GatewayConfig;
  readonly monitor: Monitor;
  readonly workTimes: WorkTimes;
  readonly cors: CorsMemory;
}

/** Carries one admitted request's body to the upstream and the answer back, and tells the admission how it ended. */
export class Relay implements Dispatcher.DispatchHandler {
  private readonly request: IncomingMessage;
  private controller: Controller | undefined;
  private status = 0;
  private headers: UpstreamHeaders | undefined;
  /** For a model's answer: what reads its usage, and what takes out a usage that the client did not ask for. */
  private tap: ResponseTap | undefined;
  private filter: Writable | undefined;
  private hasWritten = false;
  private isOver = false;
  private stall: NodeJS.Timeout | undefined;
  /** When the request was written to the upstream, if it holds a slot. */
  private sentAt: number | undefined;
  private hasReachedUpstream = false;
  /** Bounds how long the upstream may work on for a client that has hung up. */
  private lingering: NodeJS.Timeout | undefined;
  private endUpload: (() => void) | undefined;

  constructor(
    private readonly response: ServerResponse,
    private readonly admission: Admission,
    private readonly shared: Relaying,
    private readonly isFromTrustedProxy: boolean,
  ) {
    this.request = response.req;
    response.on('close', () => this.onClientClose());
    admission.watch(this);
  }

  get isUploading(): boolean {
    return isUploading(this.request);
  }

  /** The request's body, read as fast as the upstream takes it. Only time spent waiting for the client is limited. */
  async *upload(): AsyncGenerator<Buffer> {
    const { request } = this;
    let isWaiting = true;
    const stall = setTimeout(() => isWaiting && this.dropStalledUpload(), this.shared.config.clientTimeout).unref();
    try {
      for await (const chunk of request.iterator({ destroyOnReturn: false })) {
        isWaiting = false;
        yield chunk;
        isWaiting = true;
        stall.refresh();
      }
    } catch (error) {
      // To pass the hang-up on would free the slot, while the upstream may be at work on what it has.
      if (this.linger()) await new Promise<void>((resolve) => (this.endUpload = resolve));
      throw error;
    } finally {
      clearTimeout(stall);
      // The upstream may have answered without reading to the end.
      request.resume();
    }
  }

  onRequestStart(controller: Controller): void {
    this.controller = controller;
    if (this.isClientGone) return this.abandon();
    this.hasReachedUpstream = true;
    if (this.admission.needsFinish && this.admission.holdsLease) this.sentAt = performance.now();
  }

  onResponseStart(controller: Controller, status: number, _parsed: unknown, statusText = ''): void {
    const headers = new UpstreamHeaders(controller.rawHeaders as Buffer[]);
    const { request, shared } = this;
    if (status < 200) return this.passInterim(status, headers);
    const coding = headers.get('transfer-encoding') ?? 'chunked';
    if (coding.toLowerCase() !== 'chunked')
      return controller.abort(new Error('The upstream used a transfer coding that nobody asked for.'));
    this.admission.answerBegan(status);
    this.headers = headers;
    this.status = status;
    if (this.isClientGone) return this.lingerOrAbandon();
    if (request.headers.origin !== undefined) shared.cors.learn(request.headers.origin, headers);
    headers.relocate(shared.config.upstream, () => publicOrigin(request, this.isFromTrustedProxy));
    if (this.admission.needsFinish) this.readUsage(headers);
    if (this.admission.needsFinish && this.admission.needsHead)
      headers.replace('set-cookie', this.admission.withCookies(status, headers.all('set-cookie')));
    this.response.writeHead(
      status,
      /^[ -~]+$/.test(statusText) ? statusText : undefined,
      headers.forClient(this.admission.headers(), status !== 204),
    );
    // undici would wait for the body whose length these may state.
    if (status === 304 || status === 204) this.onResponseEnd(controller);
    // A stream's first event may be long in coming, and its client should know meanwhile that it is connected.
    else if (headers.get('content-length') === undefined) process.nextTick(() => this.flushHeaders());
  }

  onResponseData(controller: Controller, chunk: Buffer): void {
    if (this.isOver) return;
    this.tap?.write(chunk);
    if (this.isClientGone) return this.lingerOrAbandon();
    this.hasWritten = !this.filter;
    const sink = this.filter ?? this.response;
    // As text, a small chunk shares one write with the headers.
    if (sink.write(chunk.length <= SMALL_CHUNK ? chunk.toString('latin1') : chunk, 'latin1')) return;
    controller.pause();
    if (this.stall) return;
    this.stall = setTimeout(() => this.dropStalledDownload(), this.shared.config.clientTimeout).unref();
    sink.once('drain', () => {
      clearTimeout(this.stall);
      this.stall = undefined;
      if (!this.isOver) controller.resume();
    });
  }

  onResponseEnd(controller: Controller): void {
    if (this.isOver) return;
    const rawTrailers = controller.rawTrailers as Buffer[] | null;
    const trailers = rawTrailers?.length ? new UpstreamHeaders(rawTrailers) : undefined;
    if (this.sentAt !== undefined) this.shared.workTimes.note(performance.now() - this.sentAt);
    this.finish(this.status, this.isClientGone, trailers);
    if (trailers) this.response.addTrailers(trailers.pairs());
    this.hasWritten = true;
    if (this.filter) this.filter.end();
    else endInOneWrite(this.response);
  }

  onRequestUpgrade(controller: Controller, status: number, _parsed: unknown, upstream: Duplex): void {
    const { socket } = this.request;
    this.isOver = true;
    this.admission.answerBegan(status);
    this.headers = new UpstreamHeaders(controller.rawHeaders as Buffer[]);
    for (const end of [socket, upstream]) end.once('close', () => this.finish(status, false));
    tunnel(socket, upstream, this.headers.forClient(this.admission.headers()));
  }

  onResponseError(_controller: Controller, error: NodeJS.ErrnoException): void {
    if (this.isOver) return;
    const { response, isClientGone } = this;
    const status = TIMEOUTS.has(error.code) ? 504 : 502;
    if (!this.hasReachedUpstream) this.admission.cancel();
    // The error of a request that was cancelled for its client is not the upstream's.
    this.finish(response.headersSent || isClientGone ? this.status : status, isClientGone || response.headersSent);
    if (isClientGone) return;
    this.shared.monitor.upstreamFailed(status, error);
    // A cut connection is the only way left to tell the client that the body is not whole.
    if (response.headersSent) return void response.destroy();
    const detail = status === 504 ? 'The upstream did not answer in time.' : 'The upstream failed to answer.';
    response.statusMessage = '';
    this.shared.cors.applyTo(response);
    setHeaders(response, this.admission);
    sendProblem(response, new HttpError(status, detail));
  }

  private get isClientGone(): boolean {
    return this.request.socket.destroyed;
  }

  private readUsage(headers: UpstreamHeaders): void {
    // As they are before the filter changes them.
    const described = new Map(['content-type', 'content-encoding'].map((name) => [name, headers.get(name)]));
    this.tap = this.admission.tapWith((name) => described.get(name));
    if (this.admission.modelCall?.askingForUsage) this.filter = usageFilterFor(headers, this.response);
  }

  /** Such as 103 Early Hints. They are only hints, so a client that is not reading goes without. */
  private passInterim(status: number, headers: UpstreamHeaders): void {
    const { socket, httpVersion } = this.request;
    if (httpVersion !== '1.1' || socket.writableNeedDrain) return;
    socket.write(headOf(status, headers.forClient({}, false)), 'latin1');
  }

  /** Most applications work on when their client leaves. If a rule depends on that work, its end is waited for. */
  private onClientClose(): void {
    clearTimeout(this.stall);
    if (!this.isOver && (this.headers || this.admission.hangUpWaitMs === 0)) this.lingerOrAbandon();
  }

  private lingerOrAbandon(): void {
    if (this.linger()) this.controller!.resume();
    else this.abandon();
  }

  /** Lets the upstream work on for a while if the request holds a slot, and returns whether it does. */
  private linger(): boolean {
    if (this.sentAt === undefined || this.isOver) return false;
    this.lingering ??= setTimeout(
      () => this.stopWaiting(),
      this.shared.workTimes.waitMs(this.admission.hangUpWaitMs),
    ).unref();
    return true;
  }

  /** Frees the slot. An upstream that has yet to answer gets up to a lease more, so that `WorkTimes` learns its time. */
  private stopWaiting(): void {
    if (this.headers) return this.abandon();
    this.admission.finish({ status: 0, aborted: true });
    this.lingering = setTimeout(
      () => this.abandon(),
      Math.min(this.admission.hangUpWaitMs, this.shared.config.clientTimeout),
    ).unref();
  }

  private abandon(): void {
    this.controller?.abort(new Error('The client has gone.'));
  }

  private dropStalledUpload(): void {
    const { socket } = this.request;
    if (!this.response.headersSent && this.response.socket) socket.write(REQUEST_TIMEOUT);
    socket.destroy();
  }

  private dropStalledDownload(): void {
    this.request.socket.destroy();
    if (!this.isOver) this.lingerOrAbandon();
  }

  private flushHeaders(): void {
    if (!this.hasWritten) this.response.flushHeaders();
  }

  private finish(status: number, aborted: boolean, trailers?: UpstreamHeaders): void {
    this.isOver = true;
    clearTimeout(this.lingering);
    this.endUpload?.();
    if (!this.admission.needsFinish) return;
    this.admission.finish({ status, aborted, header: (name) => trailers?.get(name) ?? this.headers?.get(name) });
  }
}
