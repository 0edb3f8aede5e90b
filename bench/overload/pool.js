import { setTimeout } from 'node:timers/promises';

/** Connections that are handed out in order. Work that has begun to wait is done even if its client has gone. */
export function poolOf(size) {
  const freeAt = Array.from({ length: Math.min(size, 1000) }, () => 0);
  return (ms) => {
    if (size > freeAt.length) return setTimeout(ms);
    let first = 0;
    for (let index = 1; index < size; index++) if (freeAt[index] < freeAt[first]) first = index;
    const now = performance.now();
    freeAt[first] = Math.max(now, freeAt[first]) + ms;
    return setTimeout(freeAt[first] - now);
  };
}
