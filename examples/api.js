// An API with no rate limiting of its own. `node examples/api.js` serves it on 127.0.0.1:3000, or on PORT.
import { once } from 'node:events';
import { createServer } from 'node:http';

function answer(request, response) {
  const [path, query] = request.url.split('?');
  const [status, body] =
    path === '/api/resource'
      ? [200, { message: 'Here is your resource.', user_id: new URLSearchParams(query).get('user_id') }]
      : [404, { message: 'Try /api/resource?user_id=42.' }];
  response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`);
}

export async function startApi(port) {
  const server = createServer(answer).listen(port, '127.0.0.1');
  await once(server, 'listening');
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

if (process.argv[1] === import.meta.filename) {
  const { url } = await startApi(process.env.PORT ?? 3000);
  console.log(`The example API is on ${url}`);
}
