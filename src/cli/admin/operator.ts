import { hostname, userInfo } from 'node:os';
import type { Actor } from '../../engine/events/event.ts';

function loginName(): string {
  try {
    return process.env.SUDO_USER ?? userInfo().username;
  } catch {
    // A container's user may have no name.
    return `uid ${process.getuid?.()}`;
  }
}

/** Who runs this command, for the history. */
export function operator(): Actor {
  return { via: 'command', user: process.env.WEIRGATE_USER || `${loginName()}@${hostname()}` };
}
