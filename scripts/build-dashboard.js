// Bundles the dashboard into dist/dashboard, so that the package needs neither Preact nor uPlot to serve it.
import { readFileSync } from 'node:fs';
import { build } from 'esbuild';

const notices = ['preact', 'uplot'].map(
  (name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, 'utf8').trim()}`,
);

await build({
  entryPoints: ['dashboard/main.tsx', 'dashboard/index.html', 'dashboard/icon.svg'],
  outdir: 'dist/dashboard',
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome123', 'firefox120', 'safari17.5'],
  footer: { js: `/*! Includes:\n\n${notices.join('\n\n')}\n*/` },
  logLevel: 'warning',
});
