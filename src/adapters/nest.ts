import type { IncomingMessage } from 'node:http';
import {
  type CanActivate,
  type DynamicModule,
  type ExecutionContext,
  type FactoryProvider,
  Inject,
  type ModuleMetadata,
} from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR, DiscoveryModule, DiscoveryService } from '@nestjs/core';
import { after, type MaybePromise } from '../common/maybe-promise.ts';
import type { PolicyOptions } from '../http/options.ts';
import type { NestRequest } from './nest/context.ts';
import { Gate } from './nest/gate.ts';
import { RefusalFilter } from './nest/refusal.ts';
import { mount, type Mounted } from './shared/mount.ts';

export type * from './shared/types.ts';
export { RateLimit, SkipRateLimit } from './nest/decorators.ts';
export { RateLimitException } from './nest/refusal.ts';

const OPTIONS = Symbol('weirgate options');

/** Global unless the module has `globalGuard: false`; then put it in `@UseGuards`, as after a guard that signs in. */
export class RateLimitGuard implements CanActivate {
  constructor(private readonly gate: Gate) {}

  canActivate(context: ExecutionContext): MaybePromise<boolean> {
    return after(this.gate.admit(context), () => true);
  }
}
Inject(Gate)(RateLimitGuard, undefined, 0);

/** Inject it to ban, reset or set quotas. */
export type RateLimitService = Mounted<NestRequest>;
export const RateLimitService = class RateLimitService {} as unknown as abstract new () => RateLimitService;

export interface ModuleOptions {
  /** Whether the guard covers every route. Default: true. */
  globalGuard?: boolean;
}

export interface AsyncModuleOptions<Req>
  extends ModuleOptions, Pick<ModuleMetadata, 'imports'>, Pick<FactoryProvider, 'inject'> {
  useFactory: (...dependencies: never[]) => MaybePromise<PolicyOptions<Req>>;
}

export class RateLimitModule {
  static forRoot<Req = IncomingMessage>(options: PolicyOptions<Req> & ModuleOptions = {}): DynamicModule {
    const { globalGuard, ...policy } = options;
    return RateLimitModule.forRootAsync({ globalGuard, useFactory: () => policy });
  }

  static forRootAsync<Req = IncomingMessage>(options: AsyncModuleOptions<Req>): DynamicModule {
    const { globalGuard = true, imports = [], inject, useFactory } = options;
    return {
      module: RateLimitModule,
      global: true,
      imports: [DiscoveryModule, ...imports],
      providers: [
        { provide: OPTIONS, inject, useFactory },
        {
          provide: Gate,
          inject: [OPTIONS, DiscoveryService],
          useFactory: (policy: PolicyOptions<NestRequest>, discovery: DiscoveryService) => new Gate(policy, discovery),
        },
        { provide: RateLimitService, inject: [Gate], useFactory: (gate: Gate) => mount({}, gate.policy) },
        { provide: APP_INTERCEPTOR, useExisting: Gate },
        { provide: APP_FILTER, useValue: new RefusalFilter() },
        ...(globalGuard ? [{ provide: APP_GUARD, useClass: RateLimitGuard }] : []),
      ],
      exports: [Gate, RateLimitService],
    };
  }
}
