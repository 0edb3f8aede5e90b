import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, it } from 'vitest';

/** Inside the package, so that the samples can import it by its name. */
const SAMPLES = '.cache/doc-samples';
const pages = ['README.md', 'CONTRIBUTING.md', 'CHANGELOG.md', ...readdirSync('docs').map((file) => `docs/${file}`)]
  .filter((path) => path.endsWith('.md'))
  .map((path) => ({ path, text: readFileSync(path, 'utf8') }));

rmSync(SAMPLES, { recursive: true, force: true });
mkdirSync(SAMPLES, { recursive: true });

function writeSamples(language: string) {
  return pages.flatMap(({ path, text }) =>
    [...text.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'))].map(([, code], index) => {
      const file = join(SAMPLES, `${basename(path, '.md')}-${index + 1}.${language}`);
      writeFileSync(file, code);
      return { file, code };
    }),
  );
}

it('the TypeScript samples type-check', () => {
  const files = writeSamples('ts').map(({ file }) => file);
  const flags =
    '--ignoreConfig --strict --noEmit --skipLibCheck --experimentalDecorators --module nodenext --types node';
  const { stdout, status } = spawnSync('node_modules/.bin/tsc', [...flags.split(' '), ...files], { encoding: 'utf8' });
  expect([stdout, status, files.length > 10]).toEqual(['', 0, true]);
}, 120_000);

it.each(writeSamples('yaml').filter(({ code }) => !/^# (?!weirgate)\S+\.ya?ml/.test(code)))(
  '$file is a valid config',
  ({ file }) => {
    const env = { ...process.env, WEIRGATE_TOKEN: 't'.repeat(32), REDIS_URL: 'redis://127.0.0.1' };
    expect(
      spawnSync(process.execPath, ['dist/cli/main.js', 'validate', file], { env, encoding: 'utf8' }),
    ).toMatchObject({ status: 0 });
  },
);

it('every link leads somewhere', () => {
  const anchorsOf = (path: string) =>
    [...readFileSync(path, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, file, anchor]) => {
        const target = file ? join(dirname(path), file) : path;
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
      })
      .map(([link]) => `${path}: ${link}`),
  );
  expect(broken).toEqual([]);
});
