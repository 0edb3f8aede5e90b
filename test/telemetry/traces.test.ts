import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { describe, expect, test } from 'vitest';
import { createLimiter, memoryStore } from '../../src/index.ts';
import { governed } from '../admin/support.ts';
import { stores } from '../support/stores.ts';

const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();

/** Runs the calls at once, each in a span of its own, and gives the attributes of those spans. */
async function traced(...calls: (() => Promise<unknown>)[]) {
  exporter.reset();
  await Promise.all(
    calls.map((call, index) =>
      provider.getTracer('test').startActiveSpan(`${index}`, (span) => call().then(() => span.end())),
    ),
  );
  await provider.forceFlush();
  return calls.map((_, index) => exporter.getFinishedSpans().find(({ name }) => name === `${index}`)!.attributes);
}

const refusal = (rule: string, reason: string) => ({ 'weirgate.rule': rule, 'weirgate.reason': reason });

describe.each(stores)('on %s', (_, open) => {
  test(`a policy marks the refused request's span, and no other`, async () => {
    const { send } = governed(open(), {
      deny: '203.0.113.9',
      rules: [
        { name: 'wide', limit: '100/1h' },
        { name: 'user', key: 'query:id', limit: '1/1h' },
      ],
    });
    const calls = ['/?id=a', '/?id=a', '/?id=b', '/'].map((url) => () => send(url));
    expect(await traced(...calls, () => send('/', '203.0.113.9'))).toEqual([
      {},
      refusal('user', 'limited'),
      {},
      refusal('user', 'missing-key'),
      { 'weirgate.reason': 'denied' },
    ]);
    expect(await send('/?id=a')).toBe(429);
  });

  test('so does a limiter', async () => {
    const limiter = createLimiter({ store: open(), name: 'jobs', limit: '1/1h' });
    await limiter.ban('mallory');
    const takes = ['a', 'a', 'b', 'mallory'].map((key) => () => limiter.take(key));
    expect(await traced(...takes)).toEqual([{}, refusal('jobs', 'limited'), {}, refusal('jobs', 'banned')]);
    expect(await traced(() => limiter.wait('a', { timeout: 10 }))).toEqual([refusal('jobs', 'limited')]);
  });
});

test('nothing is marked with telemetry off', async () => {
  const store = memoryStore({ telemetry: false });
  const limiter = createLimiter({ store, name: 'jobs', limit: '1/1h' });
  const { send } = governed(store, { name: 'api', key: 'query:id', limit: '1/1h' });
  expect(
    await traced(
      () => limiter.take('a', { cost: 2 }),
      () => send('/'),
    ),
  ).toEqual([{}, {}]);
});
