import { hash } from 'node:crypto';
import { Command } from 'ioredis';
import { lua } from '../lua.generated.ts';

export class Script {
  readonly sha: string;

  constructor(readonly source: string) {
    this.sha = hash('sha1', source);
  }
}

export const scripts = {
  lists: new Script(lua.lists),
  stage: new Script(lua.stage),
  pages: new Script(lua.pages),
  logs: new Script(lua.logs),
  notices: new Script(lua.notices),
  probe: new Script(lua.probe),
};

/** One command that can be sent again, for when Redis has said that it did not run it. */
export interface RedisRequest {
  /** Roughly the number of decisions that it costs Redis. */
  readonly weight: number;
  readonly script?: Script;
  /** For decisions: when the first of them began, on the stopwatch. */
  readonly startedAt?: number;
  /** Whether a server that takes no writes can answer it. */
  readonly isRead?: boolean;
  /** Is given a reply that comes after the request has been failed. */
  onLateReply?(reply: unknown): void;
  /** `isCached` says that the server should know the script by its hash. */
  command(isCached: boolean): Command;
}

/** A command that changes nothing. */
export function plainRequest(name: string, ...args: string[]): RedisRequest {
  return {
    weight: 1 + args.length / 4,
    isRead: true,
    command: () => new Command(name, args, { replyEncoding: 'utf8' }),
  };
}

/** Text in the reply is decoded unless `encoding` is null. */
export function scriptRequest(
  script: Script,
  keys: string[],
  args: string[],
  encoding: 'utf8' | null = 'utf8',
): RedisRequest {
  return {
    weight: 1 + args.length,
    script,
    command: (isCached) =>
      new Command(isCached ? 'evalsha' : 'eval', [isCached ? script.sha : script.source, keys.length, keys, args], {
        replyEncoding: encoding,
      }),
  };
}
