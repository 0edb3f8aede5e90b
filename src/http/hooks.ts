import { isRecord } from '../core/options.ts';
import { invalid, readFunction, readOptional } from './fields.ts';
import { after, inTurn } from './maybe.ts';
import type { MaybePromise, PolicyOptions } from './options.ts';
import type { Rejection } from './rejection.ts';

export const HOOK_FIELDS = ['body', 'onRefused', 'onShadowRefused'];

/** The user's say in refusals. What their functions throw is thrown on. */
export class Hooks<Req> {
  readonly hearsShadows: boolean;
  private readonly body: PolicyOptions<Req>['body'];
  private readonly onRefused: PolicyOptions<Req>['onRefused'];
  private readonly onShadowRefused: PolicyOptions<Req>['onShadowRefused'];

  constructor({ body, onRefused, onShadowRefused }: PolicyOptions<Req>) {
    this.body = readOptional('body', body, (value) => {
      if (typeof value === 'string' || typeof value === 'function' || isRecord(value)) return body;
      throw invalid('text, an object or a function', value);
    });
    this.onRefused = readFunction('onRefused', onRefused);
    this.onShadowRefused = readFunction('onShadowRefused', onShadowRefused);
    this.hearsShadows = onShadowRefused !== undefined;
  }

  refused(rejection: Rejection<Req>): MaybePromise<Rejection<Req>> {
    const { body, onRefused } = this;
    if (body === undefined && !onRefused) return rejection;
    const refusal = rejection.refusal();
    const made = after(onRefused?.(refusal), () => (typeof body === 'function' ? body(refusal) : body));
    return after(made, (ownBody) => {
      rejection.replaceBody(ownBody ?? undefined);
      return rejection;
    });
  }

  shadowRefused(rejections: readonly Rejection<Req>[]): MaybePromise<unknown> {
    return inTurn(rejections, (rejection) => this.onShadowRefused?.(rejection.refusal()));
  }
}
