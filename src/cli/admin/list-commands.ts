type Flag = [flags: string, description: string];

interface Definition {
  arguments?: string;
  description: string;
  flags?: Flag[];
  examples: string[];
}

/** The commands on whole lists. `entryFlags` are those that `ban` takes too. */
export function listCommands(entryFlags: Flag[]): Record<'import' | 'imports' | 'feeds', Definition> {
  return {
    import: {
      arguments: '<file>',
      description: 'ban every entry of a text, CSV or JSON list (- for standard input), or none if a line is wrong',
      flags: [
        ...entryFlags,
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
}
