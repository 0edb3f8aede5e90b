// Turns the .lua files under src/ into one TypeScript module, so that bundlers need no file access.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';

const withoutCommentLines = (source) => source.replace(/^\s*--.*\n/gm, '');
const sources = readdirSync('src', { recursive: true })
  .filter((path) => path.endsWith('.lua'))
  .toSorted((a, b) => a.localeCompare(b))
  .map((path) => [basename(path, '.lua'), withoutCommentLines(readFileSync(join('src', path), 'utf8'))]);

writeFileSync(
  'src/stores/redis/lua.generated.ts',
  `// Generated from the .lua files by scripts/embed-lua.js.\nexport const lua = ${JSON.stringify(Object.fromEntries(sources), null, 2)};\n`,
);
