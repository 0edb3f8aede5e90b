/** How many events may be kept one by one: a burst, and then a steady number a second. */
export class Budget {
  left: number;
  private refilledAt: number | undefined;

  constructor(
    private readonly burst: number,
    private readonly perSecond: number,
  ) {
    this.left = burst;
  }

  refill(now: number): void {
    const earned = (Math.max(0, now - (this.refilledAt ?? now)) * this.perSecond) / 1000;
    this.left = Math.min(this.burst, this.left + earned);
    this.refilledAt = now;
  }

  spend(): boolean {
    return this.left >= 1 && this.left-- > 0;
  }
}
