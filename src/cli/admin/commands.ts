import { type Command, Option } from 'commander';
import { DEFAULT_CONFIG_FILE, examples } from '../conventions.ts';
import type { ActionName, Options } from './actions.ts';

type Flag = [flags: string, description: string];

interface Definition {
  arguments?: string;
  description: string;
  flags?: Flag[];
  examples: string[];
}

const RULE: Flag = ['--rule <name>', 'the rule or limiter whose key this is (default: every rule that could have it)'];
const SEARCH: Flag = ['--search <text>', 'only entries with this text, or ranges that hold this address'];
const UNTIL_CLEARED: Flag = ['--for <duration>', 'how long, such as 1h or 14d (default: until cleared)'];
const TERMS: Flag[] = [
  ['--for <duration>', 'how long, such as 10m, 1h or 7d (default: until lifted)'],
  ['--reason <text>', 'a note for the list'],
];
const ADDING: Flag[] = [
  ...TERMS,
  RULE,
  ['--replace', 'replace an entry that lasts as long or longer, which otherwise stays'],
  ['--force', 'do not ask before listing a very wide range'],
];
const LIFTING: Flag = ['--rule <name>', 'only what binds this rule or limiter (default: all rules, and no limiter)'];

const COMMANDS: Record<ActionName, Definition> = {
  top: {
    description: 'watch live traffic, the heaviest clients and the instances',
    flags: [
      ['--range <range>', 'how far back to count: 5m (default), 15m, 1h, 24h or 7d'],
      ['--rule <name>', 'only this rule'],
      ['--once', 'print one view and exit, as when the output is not a terminal'],
    ],
    examples: ['top', 'top --rule login --range 1h', 'top --json | jq .mostRefused'],
  },
  rules: {
    description: 'list the rules of the config file, and the rules and limiters of every instance on its store',
    examples: ['rules --config weirgate.yaml'],
  },
  inspect: {
    arguments: '<subject>',
    description: `show a client's usage of each limit, and its bans and allowances`,
    flags: [RULE],
    examples: ['inspect 203.0.113.7', 'inspect alice --rule resource', 'inspect global'],
  },
  history: {
    arguments: '[subject]',
    description: 'show refusals, bans, changes and outages, of one client or of all',
    flags: [
      ['--since <duration>', 'how far back, such as 2h (default: all that is kept)'],
      ['--rule <name>', 'only this rule'],
      ['--only <category>', 'changes, bans, refusals or outages'],
      ['--limit <count>', 'the most events of each stream (default: 1000)'],
    ],
    examples: ['history alice --since 2h', 'history --only changes', 'history --json | jq .events'],
  },
  reset: {
    arguments: '<subject>',
    description: `forget a client's usage. Its ban, its plan and its quotas stay`,
    flags: [RULE, ['--limit <name>', 'only this limit (default: all)']],
    examples: ['reset 203.0.113.7', 'reset alice --rule resource', 'reset alice --rule api --limit minute'],
  },
  plan: {
    arguments: '[subject] [plan]',
    description: 'give a client one of the plans that the rules name, or list the stored plans',
    flags: [
      ['--rule <name>', 'only this rule (default: every rule that names the plan and counts this client)'],
      UNTIL_CLEARED,
      ['--anchor <date>', 'the billing date for calendar limits, such as 2026-01-31'],
      ['--clear', 'remove the stored plan'],
      ['--search <text>', 'list only entries with this text in their key, plan or rule'],
    ],
    examples: [
      'plan alice pro',
      'plan alice pro --for 14d',
      'plan alice pro --anchor 2026-01-31',
      'plan alice --clear',
      'plan',
    ],
  },
  quota: {
    arguments: '[subject] [count]',
    description: `give one client, or all, another count for a limit, or list such quotas`,
    flags: [
      ['--rule <name>', 'the rule, if several count this client'],
      ['--limit <name>', 'the limit, if the rule has several'],
      ['--all', 'for every client that has no quota or plan; takes no subject'],
      UNTIL_CLEARED,
      ['--clear', 'remove the quota'],
    ],
    examples: [
      'quota alice 500 --rule resource',
      'quota alice 50000 --rule api --limit day',
      'quota alice 500 --for 1d',
      'quota --all 20 --rule api --for 1h',
      'quota alice --clear',
      'quota',
    ],
  },
  ban: {
    arguments: '<subject>',
    description: 'put an address, a CIDR range or a key on the blacklist',
    flags: ADDING,
    examples: [
      'ban 203.0.113.7 --for 1h --reason "credential stuffing"',
      'ban 198.51.100.0/24',
      'ban alice --rule resource',
    ],
  },
  unban: {
    arguments: '<subject>',
    description: 'lift a ban, whether an operator or a rule made it',
    flags: [LIFTING, ['--origin <origin>', 'only a manual or an automatic ban (default: both)']],
    examples: ['unban 203.0.113.7', 'unban alice', 'unban alice --rule login --origin automatic'],
  },
  bans: {
    description: 'list the blacklist, newest first',
    flags: [SEARCH],
    examples: ['bans', 'bans --search automatic', 'bans --json | jq -r ".entries[].key"'],
  },
  allow: {
    arguments: '<subject>',
    description: 'put an address, a CIDR range or a key on the allowlist',
    flags: ADDING,
    examples: ['allow 192.0.2.0/28 --reason "monitoring"', 'allow alice --for 1d'],
  },
  disallow: {
    arguments: '<subject>',
    description: 'take an entry off the allowlist',
    flags: [LIFTING],
    examples: ['disallow 192.0.2.0/28'],
  },
  allowlist: {
    description: 'list the allowlist, newest first',
    flags: [SEARCH],
    examples: ['allowlist', 'allowlist --search 192.0.2.5'],
  },
  import: {
    arguments: '<file>',
    description: 'ban every entry of a text, CSV or JSON list (- for standard input), or none if a line is wrong',
    flags: [
      ...TERMS,
      ['--rule <name>', 'the rule whose keys these are; not a limiter made in code'],
      ['--allowlist', 'add to the allowlist instead'],
      ['--dry-run', 'show what would happen, and change nothing'],
      ['--replace', 'give entries that are listed already the new term and reason, even if that is shorter'],
      ['--force', 'take a file that covers much of the internet, and also ban private networks and trusted proxies'],
    ],
    examples: [
      'import blacklist.txt --dry-run',
      'import drop_v4.json --for 7d --reason "DROP list"',
      'import offices.txt --allowlist',
    ],
  },
  imports: {
    arguments: '[id]',
    description: 'list the imports, newest first, or remove one',
    flags: [['--remove', 'take the import off its list, and put back what it replaced']],
    examples: ['imports', 'imports 3f9c2a71be --remove', 'bans --search 3f9c2a71be'],
  },
  feeds: {
    description: 'list the feeds with their size and age; exits with 1 if one is failing',
    examples: ['feeds', 'bans --search "feed drop"'],
  },
};

export function registerAdminCommands(program: Command): void {
  for (const [name, definition] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(definition.description);
    if (definition.arguments) command.arguments(definition.arguments);
    for (const [flags, description] of definition.flags ?? []) command.option(flags, description);
    if (definition.arguments?.includes('subject'))
      command.option('--key', 'the subject is a key, even if it reads like an address');
    command
      .option('-c, --config <file>', 'the config file that names the store or the server', DEFAULT_CONFIG_FILE)
      .option('--url <url>', 'use this admin listener instead of a config file')
      .addOption(new Option('--token <token>', 'the admin token, if the config file has none').env('WEIRGATE_TOKEN'))
      .option('--json', 'print JSON')
      .addHelpText('after', examples(definition.examples.map((line) => `weirgate ${line}`)))
      .action(async () => {
        const { run } = await import('./actions.ts');
        await run(name as ActionName, command.args, command.opts<Options>());
      });
  }
}
