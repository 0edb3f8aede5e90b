// Runs the suites in bench/suites, or those named: `npm run bench -- redis memory`. Each yields rows of the report.
import { readdirSync } from 'node:fs';
import { cpus } from 'node:os';
import { formatRow, ROUNDS, type Row } from './harness.ts';

const known = readdirSync(new URL('suites', import.meta.url)).map((file) => file.replace(/\.ts$/, ''));
const chosen = process.argv.length > 2 ? process.argv.slice(2) : known;
const unknown = chosen.find((name) => !known.includes(name));
if (unknown) throw new Error(`There is no suite '${unknown}'. The suites are ${known.join(', ')}.`);

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}, median of ${ROUNDS} rounds\n`);
console.log('| Work | weirgate | Compared with | Ratio | Target |\n| --- | --- | --- | --- | --- |');
for (const name of chosen) {
  const suite: { default: () => AsyncIterable<Row> } = await import(`./suites/${name}.ts`);
  for await (const row of suite.default()) console.log(formatRow(row));
}
