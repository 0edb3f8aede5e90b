/** What the metrics report of a feed. */
export interface FeedHealth {
  readonly name: string;
  readonly entries: number;
  readonly isFailing: boolean;
  readonly refreshedAt: number | undefined;
}
