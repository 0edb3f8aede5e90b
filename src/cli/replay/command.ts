import type { Command } from 'commander';
import { DEFAULT_CONFIG_FILE, examples } from '../conventions.ts';
import type { ReplayFlags } from './run.ts';

export function registerReplay(program: Command): void {
  program
    .command('replay')
    .description('show what the rules of a config file would have done to the requests in access logs')
    .argument('[logs...]', 'access logs, plain or gzip; - or none reads standard input')
    .option('-c, --config <file>', 'the config file', DEFAULT_CONFIG_FILE)
    .option('--json', 'print the report as JSON')
    .option('--html <file>', 'also write the report as one page with plots')
    .option('--log-format <format>', `nginx's log_format string, for a layout that is not detected`)
    .option('--reorder <duration>', 'how far out of order a line may be (default: 2m, within 200,000 lines)')
    .addHelpText(
      'after',
      examples([
        'weirgate replay /var/log/nginx/access.log* --config weirgate.yaml',
        'weirgate replay access.log --html report.html',
        'kubectl logs deploy/web | weirgate replay --json',
        `weirgate replay access.log --log-format '$msec $remote_addr "$request" $status'`,
      ]),
    )
    .action(async (logs: string[], flags: ReplayFlags) => (await import('./run.ts')).run(logs, flags));
}
