import type { AdminApi } from '../../admin/api.ts';
import { operationsOn } from '../../admin/operations.ts';
import { remoteApi, RemoteError } from '../../admin/remote.ts';
import { show } from '../../common/errors.ts';
import { printable } from '../../common/printable.ts';
import { actingAs } from '../../engine/events/actor.ts';
import { readPolicy } from '../../options/policy.ts';
import { describeRule } from '../../policy/description.ts';
import { PolicyRule } from '../../policy/rule.ts';
import { urlOf } from '../../server/config/endpoint.ts';
import { loadConfig } from '../../server/config/load.ts';
import { openStore } from '../../server/open-store.ts';
import { CliError } from '../conventions.ts';
import { operator } from './operator.ts';

export interface ConnectOptions {
  config: string;
  url?: string;
  token?: string;
}

/** The config's own timeout suits a request, not an operator far from Redis. */
const REDIS_TIMEOUT = '5s';

type Work = (api: AdminApi) => Promise<void>;

async function throughRedis(file: string, work: Work): Promise<void> {
  const config = loadConfig(file, ['policy', 'redis']);
  const policy = config.policy && readPolicy(config.policy);
  const rules = policy?.rules.map((rule, index) => describeRule(new PolicyRule(rule, index, policy.ipv6Prefix))) ?? [];
  const store = await openStore({ redis: { ...config.redis, timeout: REDIS_TIMEOUT } });
  try {
    await work(
      operationsOn(
        store.engine,
        () => rules,
        () => policy?.trustedProxies?.ranges ?? [],
        () => policy?.allow ?? [],
      ),
    );
  } finally {
    await store.close();
  }
}

function silenceHint(problem: string): string {
  if (problem.includes('the certificate in')) return 'It may have refused that file at a reload: see its log.';
  if (problem.includes('certificate'))
    return 'Use --config, or set NODE_EXTRA_CA_CERTS and use the name in the certificate.';
  return problem.includes('(')
    ? 'Is that an admin listener, and is it http or https?'
    : 'Is `weirgate serve` running there?';
}

async function throughListener(url: string, token: string | undefined, work: Work): Promise<void> {
  const howToGive = 'Set admin.token in the config file, or put the token that the server printed in WEIRGATE_TOKEN.';
  if (!token) throw new CliError(`the admin listener at ${url} needs its token. ${howToGive}`);
  try {
    await work(remoteApi(url, token, operator()));
  } catch (error) {
    if (!(error instanceof RemoteError)) throw error;
    if (error.status === 401) throw new CliError(`${url} does not accept this token. ${howToGive}`);
    const hint = error.status === 0 ? `. ${silenceHint(error.message)}` : '';
    throw new CliError(error.message.split('\n').map(printable).join('\n') + hint);
  }
}

/** Runs `work` straight on the config's Redis or, if state is in a server's memory, through that server. */
export async function withApi({ config: file, url, token }: ConnectOptions, work: Work): Promise<void> {
  if (url !== undefined) {
    if (/^https?:\/\//i.test(url) && URL.canParse(url))
      return throughListener(url.replace(/(?<!\/)$/, '/'), token, work);
    throw new CliError(`--url: expected a URL such as http://127.0.0.1:8082; got ${show(url)}`);
  }
  if (loadConfig(file, ['redis']).redis) return actingAs(operator(), () => throughRedis(file, work));
  const { admin } = loadConfig(file, ['admin']);
  if (admin && admin.listen.port !== 0) {
    if (admin.tls) (await import('./trust.ts')).trustOnly(admin.tls.cert);
    return throughListener(urlOf(admin.listen, admin.tls !== undefined), admin.token ?? token, work);
  }
  const lack = admin
    ? 'its admin listener has no fixed port. Pass --url'
    : `it has no admin section. Add one, such as admin: { listen: 127.0.0.1:8082 }, and restart the server`;
  throw new CliError(`${file} has no redis, so the state is in the server's memory, and ${lack}.`);
}
