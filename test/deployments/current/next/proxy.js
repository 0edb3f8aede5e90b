import { NextResponse } from 'next/server';
import { rateLimit } from 'weirgate/fetch';

const counting = rateLimit({ name: 'proxy', limit: '2/1m', trustedProxies: 'platform' });
const impossible = rateLimit({ name: 'login', limit: '2/1m', countStatuses: [401], trustedProxies: 'platform' });
const pass = () => NextResponse.next();

export default function proxy(request, event) {
  return (request.nextUrl.pathname === '/guarded' ? counting : impossible)(pass)(request, event);
}

export const config = { matcher: ['/guarded', '/impossible'] };
