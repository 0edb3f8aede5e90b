export const MAX_LINE_LENGTH = 1024 * 1024;

/** What a wrapper holds. */
export interface Wrapped {
  readonly text: string;
  /** Set by a wrapper that splits long lines. The parts of a line have the same stream. */
  readonly stream?: string;
  /** The line goes on in the stream's next part. */
  readonly isPartial?: boolean;
  /** How many equal lines it stands for. */
  readonly copies?: number;
}
