/** `count` keys of a kind, in the order in which they are used. */
export const keySets = {
  users: (count: number) => flat(count, (index) => `user:${index}`),
  long: (count: number) => flat(count, (index) => `tenant:${'t'.repeat(300)}:${index}`),
  ipv6: (count: number) =>
    flat(count, (index) => `2001:db8:${(index >> 8).toString(16)}:${(index & 255).toString(16)}00::/56`),

  /** The nth most common key comes about 1/n as often as the first. */
  zipf(count: number) {
    const users = keySets.users(count);
    let seed = 1;
    return Array.from({ length: 5 * count }, () => {
      seed = (seed * 48_271) % 2_147_483_647;
      return users[Math.floor(count ** (seed / 2_147_483_647)) - 1];
    });
  },
};

/** As keys arrive from a parser: flat, not a chain of concatenations. */
function flat(count: number, make: (index: number) => string) {
  return Array.from({ length: count }, (_, index) => Buffer.from(make(index)).toString());
}
