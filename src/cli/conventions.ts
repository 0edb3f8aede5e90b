export const DEFAULT_CONFIG_FILE = 'weirgate.yaml';

/** A failure that the user can mend. The command prints the message alone and exits with 1. */
export class CliError extends Error {
  override readonly name = 'CliError';
  readonly code = 'COMMAND_FAILED';
}

/** Text for `addHelpText('after', ...)`. */
export function examples(lines: readonly string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}
