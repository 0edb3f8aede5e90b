import { expect, it } from 'vitest';
import { parseConfig } from '../../src/server/config/load.ts';

it.each(['user:hunter2', 'hunter2', ':hunter2'])('refuses a key set URL with the login %s, and hides it', (login) => {
  const read = () => parseConfig(`limit: 1/s\njwt: { jwks: "https://${login}@id.example.com/jwks.json" }`);
  expect(read).toThrow('expected a URL with no credentials');
  expect(read).not.toThrow('hunter2');
});

it('keeps digits from the environment as text in a list of texts', () => {
  const text = 'limit: 1/s\njwt: { secret: s, issuer: ["${ID}"], audience: [api, "${ID}"] }';
  const { policy } = parseConfig(text, { env: { ID: '12345' } });
  expect(policy!.jwt).toMatchObject({ issuer: ['12345'], audience: ['api', '12345'] });
});
