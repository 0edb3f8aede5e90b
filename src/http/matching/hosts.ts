import { canonicalHost, upTo } from '../../common/text.ts';
import type { RequestReader } from '../request.ts';
import { authorityOf } from './target.ts';

const MAX_HOST_LENGTH = 255;

/** The application may route by any of three hosts. */
export function hostsOf<Req>(request: Req, reader: RequestReader<Req>): string[] {
  const forwarded = reader.header(request, 'x-forwarded-host');
  const hosts: string[] = [];
  for (const authority of [
    reader.header(request, 'host'),
    authorityOf(reader.target(request)),
    forwarded && upTo(forwarded, ','),
  ]) {
    if (authority) hosts.push(canonicalHost(authority).slice(-MAX_HOST_LENGTH));
  }
  return hosts;
}
