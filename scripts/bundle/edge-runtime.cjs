// Every entry point leads here under the `edge-light` condition.
function refuse() {
  throw new Error(
    "weirgate needs Node's built-in modules, which the edge runtime lacks. In Next.js, remove `runtime = 'edge'` from " +
      'the route, and use proxy.js in place of middleware.js.',
  );
}

// A bundler that saw no exports would complain of those instead.
module.exports = refuse();
