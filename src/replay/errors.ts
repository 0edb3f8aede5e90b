/** A log that cannot be replayed. The message names the cause and the fix. */
export class LogError extends Error {
  override readonly name = 'LogError';
  readonly code = 'INVALID_LOG';
}
