import type { KeyObject } from 'node:crypto';
import type { errors, JWTPayload, JWTVerifyGetKey, JWTVerifyOptions } from 'jose';
import type { MaybePromise } from '../../common/maybe-promise.ts';
import { detach } from '../../common/text.ts';
import { warn } from '../../common/warning.ts';
import type { JwtDefinition } from '../../options/jwt.ts';
import type { Clock } from '../../options/store.ts';
import { type Fault, INVALID_TOKEN, UNVERIFIABLE } from './faults.ts';
import { KeySet } from './key-set.ts';

export type Claims = JWTPayload;

const MAX_REMEMBERED = 10_000;
const LONGEST_REMEMBERED = 4096;

/** Loaded for the first token. */
let jose: Promise<typeof import('jose')> | undefined;

/** Verifies JSON Web Tokens, and remembers the good ones until they expire or the keys change. */
export class TokenVerifier {
  private readonly keySet: KeySet | undefined;
  /** Tokens move from `earlier` to `recent` when they are seen, so those that are dropped have been away longest. */
  private recent = new Map<string, Claims>();
  private earlier = new Map<string, Claims>();
  private readonly warnedOf = new Set<string>();
  private verifiedWith: JWTVerifyGetKey | undefined;

  constructor(
    private readonly definition: JwtDefinition,
    private readonly clock: Clock,
  ) {
    if (typeof definition.key === 'string') this.keySet = KeySet.at(definition.key);
  }

  verify(token: string): MaybePromise<Claims | Fault> {
    this.keySet?.keepFresh();
    if (this.verifiedWith !== this.keySet?.keys) {
      this.verifiedWith = this.keySet?.keys;
      [this.recent, this.earlier] = [new Map(), new Map()];
    }
    const claims = this.recent.get(token) ?? this.remember(token, this.earlier.get(token));
    const isCurrent = claims && this.clock() < 1000 * (claims.exp ?? Infinity);
    return isCurrent ? claims : this.verifyAnew(token);
  }

  private remember(token: string, claims: Claims | undefined): Claims | undefined {
    if (!claims || token.length > LONGEST_REMEMBERED) return claims;
    if (this.recent.size === MAX_REMEMBERED) [this.earlier, this.recent] = [this.recent, new Map()];
    this.recent.set(detach(token), claims);
    return claims;
  }

  private async verifyAnew(token: string, isRetry = false): Promise<Claims | Fault> {
    const { keySet, definition } = this;
    if (keySet && (!keySet.keys || isRetry)) await keySet.refresh();
    const keys = keySet?.keys;
    if (keySet && !keys) return UNVERIFIABLE;
    const { jwtVerify } = await (jose ??= import('jose'));
    const { issuer, audience, algorithms, toleranceMs } = definition;
    const options: JWTVerifyOptions = {
      issuer,
      audience,
      algorithms,
      clockTolerance: toleranceMs / 1000,
      currentDate: new Date(this.clock()),
    };
    try {
      const ownKey = (): KeyObject => definition.key as KeyObject;
      const { payload } = await jwtVerify(token, keys ?? ownKey, options).catch(
        async (error: errors.JWKSMultipleMatchingKeys) => {
          // Several keys may fit a token that names none, as during a rotation.
          for await (const key of error.code === 'ERR_JWKS_MULTIPLE_MATCHING_KEYS' ? error : []) {
            const verified = await jwtVerify(token, key, options).catch(() => undefined);
            if (verified) return verified;
          }
          throw error;
        },
      );
      return keys === this.verifiedWith ? this.remember(token, payload)! : payload;
    } catch (error) {
      // The issuer may have a new key.
      const { code, claim } = error as { code?: string; claim?: string };
      if (code === 'ERR_JWKS_NO_MATCHING_KEY')
        return !isRetry ? this.verifyAnew(token, true) : keySet!.isFailing ? UNVERIFIABLE : INVALID_TOKEN;
      if (claim === 'iss' || claim === 'aud') this.warnOf(claim);
      return INVALID_TOKEN;
    }
  }

  /** The signature was sound, so the mistake may well be in the settings. */
  private warnOf(claim: 'iss' | 'aud'): void {
    if (this.warnedOf.has(claim)) return;
    this.warnedOf.add(claim);
    const message = `A token with a good signature was refused, as its ${claim} is not jwt.${claim === 'iss' ? 'issuer' : 'audience'}.`;
    warn('WEIRGATE_JWT_CLAIM', message);
  }
}
