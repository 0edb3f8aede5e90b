import { inTurn } from '../common/maybe-promise.ts';
import { PRIORITIES, type Priority } from '../common/priorities.ts';
import { readChoice } from '../common/values.ts';
import { warn } from '../common/warning.ts';
import type { RequestMatch } from '../options/match.ts';
import type { OverloadDefinition } from '../options/overload.ts';
import type { RequestContext } from './keys/context.ts';
import { readPart } from './keys/parts.ts';
import { everyReadingFits } from './matching/exceptions.ts';
import { isPreflight, NO_OVERRIDES, type Overrides, statedOverrides } from './matching/methods.ts';
import { type Routable, Router } from './matching/router.ts';
import type { RequestReader } from './request.ts';

/** Reads from requests what the overload queue needs to know of them. */
export class EntrantReader<Req> {
  private readonly lowRouter: Router<Req, Routable>;
  private hasWarned = false;

  constructor(
    private readonly definition: OverloadDefinition,
    private readonly except: readonly RequestMatch[],
    private readonly reader: RequestReader<Req>,
  ) {
    const low = typeof definition.priority === 'function' ? [] : (definition.priority.low ?? []);
    this.lowRouter = new Router(
      low.map((match, index) => ({ index, definition: { match, except: [] } })),
      reader,
    );
  }

  /** A preflight is cheap, and a browser would hide its refusal from the page. */
  isExempt(request: Req): boolean {
    return isPreflight(request, this.reader) || (this.except.length > 0 && this.fitsAny(this.except, request));
  }

  /** The user's functions run only under overload. If one fails then, the request must not fail for it. */
  async identify(context: RequestContext<Req>): Promise<{ key: string; priority: Priority }> {
    const [key, priority] = await Promise.all([
      this.keyOf(context).catch(this.warn),
      this.priorityOf(context.request).catch(this.warn),
    ]);
    return { key: key ?? context.client?.key ?? '', priority: priority ?? 'normal' };
  }

  private async keyOf(context: RequestContext<Req>): Promise<string | undefined> {
    const values = await inTurn(this.definition.key, (part) => readPart(part, context, []));
    // Marked, so that no client can use up an address's share by sending that as its key.
    return values.every((value): value is string => typeof value === 'string' && value !== '')
      ? `=${values.join('|')}`
      : undefined;
  }

  /** A request rises only if every reading of it fits, and falls if any does. */
  private async priorityOf(request: Req): Promise<Priority> {
    const { priority } = this.definition;
    if (typeof priority === 'function') return readChoice((await priority(request as never)) ?? 'normal', PRIORITIES);
    const earned = PRIORITIES.find((name) => name !== 'low' && this.fitsAny(priority[name] ?? [], request));
    return earned ?? (this.lowRouter.matchHead(request)?.rules.length === 0 ? 'normal' : 'low');
  }

  private fitsAny(matches: readonly RequestMatch[], request: Req): boolean {
    const { reader } = this;
    const overrides = (match: RequestMatch): Overrides =>
      match.methods.size > 0 && reader.method(request) === 'POST' ? statedOverrides(request, reader) : NO_OVERRIDES;
    return matches.some((match) => everyReadingFits(match, request, reader, overrides(match)));
  }

  private readonly warn = (error: unknown): undefined => {
    const message = `A function of overload failed, so the address or normal priority stands in for it: ${String(error)}`;
    if (!this.hasWarned) warn('WEIRGATE_OVERLOAD_FUNCTION', message);
    this.hasWarned = true;
  };
}
