import { writeFileSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Command } from 'commander';
import { CliError, DEFAULT_CONFIG_FILE, examples } from './conventions.ts';
import { STARTER } from './starter.ts';

async function serve(file: string): Promise<void> {
  const started = await (await import('../server/serve.ts')).serve(file);
  if (!started) return;
  const { service, isTokenMade } = started;
  const { gateway, check, admin } = service.urls;
  const lines = [gateway && `Gateway:   ${gateway}`, check && `Check:     ${check}`, admin && `Admin:     ${admin}`];
  // A token from the file is the operator's secret, and is never shown.
  if (isTokenMade) lines.push(`Token:     ${service.adminToken}`, `Dashboard: ${admin}/#token=${service.adminToken}`);
  console.log(lines.filter(Boolean).join('\n'));
}

/** Relative where weirgate is installed in the file's project, so that the line holds in every checkout. */
function schemaLocation(file: string): string {
  const schema = new URL('../../dist/schema.json', import.meta.url);
  const path = relative(dirname(resolve(file)), fileURLToPath(schema)).replaceAll(sep, '/');
  return /^(\.\.\/)*node_modules\//.test(path) ? `./${path}` : schema.href;
}

function init(file: string, { force }: { force?: boolean }): void {
  try {
    writeFileSync(file, `# yaml-language-server: $schema=${schemaLocation(file)}\n${STARTER}`, {
      flag: force ? 'w' : 'wx',
    });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    throw new CliError(`${file} exists already. Name another file, or pass --force to replace it.`);
  }
  const argument = file === DEFAULT_CONFIG_FILE ? '' : ` ${file}`;
  console.log(`Wrote ${file}. Set gateway.upstream to your API, then run: weirgate serve${argument}`);
}

async function validate(file: string): Promise<void> {
  const { countRules, loadConfig } = await import('../server/config/load.ts');
  const config = loadConfig(file);
  const { redis, gateway, check, admin } = config;
  const rules = countRules(config);
  const listeners = Object.entries({ gateway, check, admin }).flatMap(([name, section]) => (section ? [name] : []));
  const store = redis ? 'redis' : 'memory';
  const summary = `${rules} ${rules === 1 ? 'rule' : 'rules'}; store: ${store}; listeners: ${listeners.join(', ') || 'none'}`;
  console.log(`${file} is valid (${summary}).`);
}

export function registerServerCommands(program: Command): void {
  program
    .command('serve')
    .description('run the gateway, the check endpoints and the admin listener of a config file')
    .argument('[file]', 'the config file', DEFAULT_CONFIG_FILE)
    .option('-c, --config <file>', 'the same, as the other commands take it')
    .addHelpText('after', examples(['weirgate serve', 'weirgate serve /etc/weirgate.yaml 2>> weirgate.log']))
    .action((file: string, { config = file }: { config?: string }) => serve(config));
  program
    .command('init')
    .description('write a commented config file to start from')
    .argument('[file]', 'where to write it', DEFAULT_CONFIG_FILE)
    .option('--force', 'replace the file if it exists')
    .addHelpText('after', examples(['weirgate init', 'weirgate init staging.yaml']))
    .action(init);
  program
    .command('validate')
    .description('report every mistake in a config file, without connecting to anything')
    .argument('[file]', 'the config file', DEFAULT_CONFIG_FILE)
    .option('-c, --config <file>', 'the same, as the other commands take it')
    .addHelpText('after', examples(['weirgate validate', 'weirgate validate new.yaml && mv new.yaml weirgate.yaml']))
    .action((file: string, { config = file }: { config?: string }) => validate(config));
}
