// Makes what is published out of the modules that tsc has written to dist. Those stay, for benchmarks and tests.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { isAbsolute, relative, sep } from 'node:path';
import { build } from 'rolldown';
import { dts } from 'rolldown-plugin-dts';
import { builtinsWithoutRequire } from './builtins.js';
import { licenceNotices } from './licences.js';
import { ownFiles } from './own-files.js';

const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

/** What users install. Any other package that the code imports is bundled. */
const installed = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });

const entryNames = Object.entries(manifest.exports)
  .filter(([, target]) => typeof target === 'object')
  .map(([path]) => (path === '.' ? 'index' : path.slice(2)));

function entries(extension) {
  const pathOf = (name) => [`dist/${name}${extension}`, `dist/adapters/${name}${extension}`].find(existsSync);
  return Object.fromEntries(entryNames.map((name) => [name, pathOf(name)]));
}

/** Node takes about half a millisecond for each ES module, so what is nearly always loaded together shares a file. */
const groups = [
  { name: 'common', test: /dist[\\/]common[\\/](?!address|range-map|content-coding)/, priority: 3 },
  { name: 'llm', test: /dist[\\/]llm[\\/](estimate|usage)\.js/, priority: 2 },
  {
    name: 'core',
    test: /dist[\\/](engine[\\/]limiter|options[\\/]rule|overload[\\/]shedder|stores[\\/]memory[\\/]store|telemetry[\\/]limiters)\.js/,
    priority: 2,
  },
  { name: 'http', test: /dist[\\/]adapters[\\/]shared[\\/]mount\.js/, priority: 1 },
];

/** Neither minified nor renamed, so that stack traces can be read. Gives each chunk's path, with those of its modules. */
async function bundle({ output, ...options }) {
  const result = await build({
    platform: 'node',
    external: (id) => installed.some((name) => id === name || id.startsWith(`${name}/`)),
    // The `debug` package tries to load this, and does without.
    resolve: { alias: { 'supports-color': false } },
    onLog: (level, log, report) => report(level === 'warn' ? 'error' : level, log),
    checks: { pluginTimings: false },
    ...options,
    output: { cleanDir: true, minifyInternalExports: false, comments: { legal: true, jsdoc: false }, ...output },
  });
  return result.output.map(({ fileName, moduleIds = [] }) => [
    `${output.dir}/${fileName}`,
    moduleIds.filter((id) => isAbsolute(id)).map((id) => relative('.', id).replaceAll(sep, '/')),
  ]);
}

const bundles = await Promise.all([
  bundle({
    input: { ...entries('.js'), cli: 'dist/cli/main.js' },
    plugins: [ownFiles(), builtinsWithoutRequire()],
    // Otherwise it becomes `import.meta.dirname`, which some bundlers warn of. Only features that are off read it.
    transform: { define: { __dirname: "''" } },
    output: { dir: 'dist/esm', format: 'esm', polyfillRequire: false, codeSplitting: { groups } },
  }),
  // For loaders whose `require` cannot load an ES module, such as Jest's. That has no `import()` either.
  bundle({
    input: entries('.js'),
    plugins: [ownFiles()],
    output: { dir: 'dist/cjs', format: 'cjs', dynamicImportInCjs: false, strict: true },
  }),
  bundle({
    input: Object.fromEntries(Object.entries(entries('.d.ts')).map(([name, path]) => [`${name}.d`, path])),
    plugins: [dts({ dtsInput: true, tsconfig: false, sideEffects: true })],
    output: { dir: 'dist/types', format: 'esm', comments: true },
  }),
]);

// Both formats share the declarations, as TypeScript tells apart two copies of a class with private members. Only a
// framework's adapter is declared twice, so that it finds the framework's types in the user's format.
for (const name of entryNames) {
  const declarations = readFileSync(`dist/types/${name}.d.ts`, 'utf8');
  const isForFramework = Object.keys(manifest.peerDependencies).some((peer) => declarations.includes(`from "${peer}"`));
  writeFileSync(`dist/types/${name}.d.mts`, isForFramework ? declarations : `export * from './${name}.js';\n`);
}
for (const folder of ['cjs', 'types']) {
  writeFileSync(`dist/${folder}/package.json`, `${JSON.stringify({ type: 'commonjs', sideEffects: false })}\n`);
}
writeFileSync('dist/cjs/edge-runtime.js', readFileSync(new URL('edge-runtime.cjs', import.meta.url)));
writeFileSync('dist/cli/main.js', `#!/usr/bin/env node\nimport '../esm/cli.js';\n`);

const modulesByChunk = Object.fromEntries(bundles.flat());
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licenceNotices(Object.values(modulesByChunk).flat()));
// For the test of what each entry point loads. It is not published.
writeFileSync('dist/chunks.json', JSON.stringify(modulesByChunk, null, 2));
