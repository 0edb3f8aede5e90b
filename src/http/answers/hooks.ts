import { after, inTurn, type MaybePromise } from '../../common/maybe-promise.ts';
import type { PolicyOptions } from '../options.ts';
import type { Rejection } from './rejection.ts';

export type HookOptions<Req> = Pick<PolicyOptions<Req>, 'body' | 'onRefused' | 'onShadowRefused'>;

/** Runs the user's `body`, `onRefused` and `onShadowRefused`. What those throw reaches the caller. */
export class Hooks<Req> {
  readonly hasShadowHook: boolean;
  private readonly options: HookOptions<Req>;

  constructor({ body, onRefused, onShadowRefused }: HookOptions<Req>) {
    this.options = { body, onRefused, onShadowRefused };
    this.hasShadowHook = onShadowRefused !== undefined;
  }

  refused(rejection: Rejection<Req>): MaybePromise<Rejection<Req>> {
    const { onRefused } = this.options;
    const body = (rejection.rule?.definition.body as HookOptions<Req>['body']) ?? this.options.body;
    if (body === undefined && !onRefused) return rejection;
    const refusal = rejection.refusal();
    const made = after(onRefused?.(refusal), () => (typeof body === 'function' ? body(refusal) : body));
    return after(made, (ownBody) => {
      rejection.replaceBody(ownBody ?? undefined);
      return rejection;
    });
  }

  shadowRefused(rejections: readonly Rejection<Req>[]): MaybePromise<unknown> {
    return inTurn(rejections, (rejection) => this.options.onShadowRefused?.(rejection.refusal()));
  }
}
