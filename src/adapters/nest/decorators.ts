import type { IncomingMessage } from 'node:http';
import { type CustomDecorator, SetMetadata } from '@nestjs/common';
import type { Layer, RouteOptions } from '../../http/route-rules.ts';

/** A class or one of its methods. */
export type Declaring = { readonly name: string };

const RULES = Symbol('weirgate rules');

/** Rules for a controller, a GraphQL resolver or one of their handlers, beside those around it. */
export function RateLimit<Req = IncomingMessage>(options: RouteOptions<Req>): CustomDecorator<symbol> {
  return SetMetadata(RULES, options);
}

/** Exempts a controller, a resolver or a handler from the rules around it. Bans and lists still hold. */
export function SkipRateLimit(): CustomDecorator<symbol> {
  return RateLimit(false);
}

/** What the decorators of a class and of its handler say, the outermost first. */
export function layersOf<Req>(owner: Declaring, handler: Declaring): Layer<Req>[] {
  return [
    [owner.name, Reflect.getMetadata(RULES, owner)],
    [`${owner.name}.${handler.name}`, Reflect.getMetadata(RULES, handler)],
  ];
}
