import { describe, expect, it } from 'vitest';
import { estimateTokens, readUsage, UsageReader } from '../../src/llm.ts';
import { answers } from './answers.ts';

const USAGE = { input: 100, output: 20, total: 120 };

describe.each(Object.entries(answers))('the usage of %s', (_, [type, pieces]) => {
  it.each([1, 7, Infinity])('is read in chunks of %f bytes', (size) => {
    const [bytes, reader] = [Buffer.from(pieces.join('')), new UsageReader(type)];
    for (let at = 0; at < bytes.length; at += size) reader.write(bytes.subarray(at, at + size));
    expect([reader.usage, reader.isComplete, reader.hasError]).toEqual([USAGE, true, false]);
  });
});

it('reads parsed answers, and the events of an SDK', () => {
  for (const name of ['chat', 'claude', 'gemini array', 'ollama'] as const)
    expect(readUsage(JSON.parse(answers[name][1][0]))).toEqual(USAGE);
  const reader = new UsageReader();
  for (const event of answers['claude stream'][1]) reader.write(JSON.parse(event.split('data: ')[1]));
  expect([reader.usage, readUsage('<html>'), readUsage({ usage: { total_tokens: -1 } })]).toEqual([
    USAGE,
    undefined,
    undefined,
  ]);
});

describe('the estimate', () => {
  const content = 'word '.repeat(800);

  it.each([
    [{ messages: [{ role: 'user', content }], max_tokens: 50, max_completion_tokens: '70', n: 2 }, 140],
    [{ system: content, messages: [], max_tokens: 50 }, 50],
    [{ input: content, max_output_tokens: 50 }, 50],
    [{ contents: [{ parts: [{ text: content }] }], generationConfig: { maxOutputTokens: 50 } }, 50],
    [{ prompt: content, options: { num_predict: -1 } }, undefined],
    [{ input: Array(1000).fill(7) }, undefined],
    [{ input: '語'.repeat(800) }, undefined],
  ])('counts the prompt and the maximum: %#', (body, maxOutput) => {
    expect(estimateTokens(body)).toEqual({ input: expect.closeTo(1000, -2), maxOutput });
  });

  it('takes an image for an image, not for its bytes, at any depth', () => {
    const data = 'A'.repeat(2e6);
    const parts = [{ image_url: { url: `data:image/png;base64,${data}` } }, { source: { type: 'base64', data } }];
    expect(estimateTokens({ messages: [{ content: parts }] }).input).toBeCloseTo(3200, -2);
    expect(estimateTokens(JSON.parse(`{"input":${'['.repeat(50_000)}"abcd"${']'.repeat(50_000)}}`)).input).toBe(1);
  });
});
