#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { registerAdminCommands } from './admin/commands.ts';
import { registerReplay } from './replay/command.ts';
import { registerServerCommands } from './server-commands.ts';

const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };

// Each command imports its work when it runs, so that none pays for loading the others.
const program = new Command('weirgate')
  .description('A strict, fast API rate limiter.')
  .version(version)
  .showHelpAfterError('Add --help for usage and examples.');

registerServerCommands(program);
registerAdminCommands(program);
registerReplay(program);

process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  // The reader of a pipe, such as `head`, has seen enough.
  if (error.code === 'EPIPE') process.exit();
  throw error;
});

try {
  await program.parseAsync();
} catch (error) {
  // Errors with a code are the user's to mend; any other is a fault, and its stack helps to report it.
  const isExpected = error instanceof Error && 'code' in error;
  console.error(isExpected ? error.message.replace(/^/gm, 'weirgate: ') : error);
  process.exitCode = 1;
}
