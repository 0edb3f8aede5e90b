export const STYLE = `
:root {
  color-scheme: light dark;
  --page: #f5f6f8; --card: #fff; --text: #1b2230; --quiet: #5b6576; --line: #e1e5eb;
  --requests: #8db0e2; --refused: #d1342f; --p99: #12805c; --p999: #7c4dcc; --note: #b7791f;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0f131a; --card: #181e28; --text: #e5e9f0; --quiet: #9aa5b6; --line: #2b3443;
    --requests: #44699f; --refused: #ff7b72; --p99: #4cc9a0; --p999: #bb9cf7; --note: #e0b050;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 68rem; margin: auto; padding: 2rem 1rem; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1.6rem; }
h2 { margin: 0; font-size: 1.15rem; }
h3, figcaption { margin: 1.25rem 0 0.25rem; font-size: 0.9rem; font-weight: 600; }
p { margin: 0.25rem 0; color: var(--quiet); }
section { margin-top: 1rem; padding: 1.25rem; background: var(--card); border: 1px solid var(--line); border-radius: 10px; }
.notes { border-left: 4px solid var(--note); }
.notes ul { margin: 0.25rem 0 0; padding-left: 1.2rem; }
.notes ul ul { color: var(--quiet); }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(8rem, 1fr)); gap: 0.75rem; margin: 0 0 0.5rem; }
dt { color: var(--quiet); font-size: 0.85rem; }
dd { margin: 0; font-size: 1.5rem; font-weight: 600; }
dd small { color: var(--quiet); font-size: 0.9rem; font-weight: 400; white-space: nowrap; }
.scroll { overflow-x: auto; margin-top: 0.25rem; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.35rem 0.6rem; text-align: left; white-space: nowrap; }
th { color: var(--quiet); font-size: 0.85rem; font-weight: 500; }
td { border-top: 1px solid var(--line); }
td.long { min-width: 14rem; white-space: normal; }
tr > :first-child { padding-left: 0; }
tr > :last-child { padding-right: 0; }
.right { text-align: right; }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)); gap: 0 1.5rem; }
.odd > :first-child { grid-column: 1 / -1; }
figure { margin: 0; }
.plot { padding: 0.75rem 1.25rem 1.75rem 2.75rem; }
.plot > svg { display: block; width: 100%; height: 11rem; overflow: visible; }
svg svg { overflow: visible; }
text { fill: var(--quiet); font-size: 11px; }
.up { text-anchor: end; dominant-baseline: middle; }
.across { text-anchor: middle; }
.grid, .tick { stroke: var(--line); }
.requests { --ink: var(--requests); }
.refused, .now { --ink: var(--refused); }
.p99 { --ink: var(--p99); }
.p999 { --ink: var(--p999); }
rect { fill: var(--ink); }
g:hover { opacity: 0.7; }
path { vector-effect: non-scaling-stroke; stroke-width: 2; }
.curve { fill: var(--requests); fill-opacity: 0.35; stroke: var(--requests); }
path.mark { stroke: var(--ink); }
path.p99 { stroke-dasharray: 7 5; }
path.p999 { stroke-dasharray: 2 3; }
.legend { display: flex; flex-wrap: wrap; gap: 0 1rem; margin: 0; padding: 0; list-style: none; color: var(--quiet); font-size: 0.85rem; }
.legend li::before { content: ''; display: inline-block; width: 0.7em; margin-right: 0.4em; border-top: 0.7em solid var(--ink); }
.legend .mark::before { width: 1.3em; border-top-width: 2px; vertical-align: middle; }
.legend .p99::before { border-top-style: dashed; }
.legend .p999::before { border-top-style: dotted; }
@media (max-width: 30rem) {
  main { padding: 1rem 0.5rem; }
  section { padding: 0.85rem; }
  table { font-size: 0.85rem; }
  th, td { padding-inline: 0.35rem; }
}
@media print { section { break-inside: avoid; } }
`;
