const BLOCK_BITS = 8192;

/** Which of this process's serial numbers have been used, at a bit each. */
export class UsedSerials {
  private readonly blocks = new Map<number, { bits: Uint8Array; expires: number }>();

  /** Marks `serial` at least until `expires`, and returns whether this is its first use. */
  use(serial: number, expires: number, now: number): boolean {
    const number = Math.floor(serial / BLOCK_BITS);
    let block = this.blocks.get(number);
    if (!block) {
      for (const [old, { expires: end }] of this.blocks) if (end <= now) this.blocks.delete(old);
      this.blocks.set(number, (block = { bits: new Uint8Array(BLOCK_BITS / 8), expires }));
    }
    const byte = (serial % BLOCK_BITS) >> 3;
    const bit = 1 << (serial % 8);
    const isFirst = (block.bits[byte] & bit) === 0;
    block.bits[byte] |= bit;
    block.expires = Math.max(block.expires, expires);
    return isFirst;
  }
}
