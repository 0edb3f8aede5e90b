import { expect, test } from 'vitest';
import { readBlacklist } from '../../src/admin/blacklist-file.ts';

const read = (text: string) => readBlacklist(text).map(({ kind, subject, comment }) => [kind, subject, comment]);

test.each([
  ['LF', '192.0.2.1\n198.51.100.0/24\n'],
  ['CRLF and a byte order mark', '\ufeff192.0.2.1\r\n198.51.100.0/24\r\n'],
  ['CR and no last line break', '192.0.2.1\r198.51.100.0/24'],
  ['comments and blank lines', '# abuse\n\n; feed\n// note\n192.0.2.1\n \t\n198.51.100.0/24\n'],
  ['padding and invisible characters', '\t192.0.2.1\u00a0\n\u200b198.51.100.0/24  \n'],
  ['quotes and separators', `"192.0.2.1",\n'198.51.100.0/24';\n,,\n`],
  ['repeats and other spellings', '192.0.2.1\n::ffff:192.0.2.1\n192.0.2.1/32\n198.51.100.7/24\n'],
])('a file with %s gives the same entries', (_, text) => {
  expect(read(text)).toEqual([
    ['address', '192.0.2.1', undefined],
    ['address', '198.51.100.0/24', undefined],
  ]);
});

test('a comment after an entry is kept, and keys may hold what would start one', () => {
  expect(read('192.0.2.1 # bot\n192.0.2.2#bot\n2001:DB8::/32 ; SBL1\nuser#42\n"Ann Lee" // chargeback')).toEqual([
    ['address', '192.0.2.1', 'bot'],
    ['address', '192.0.2.2', 'bot'],
    ['address', '2001:db8::/32', 'SBL1'],
    ['key', 'user#42', undefined],
    ['key', 'Ann Lee', 'chargeback'],
  ]);
});

test.each([
  '192.0.2.256',
  '192.0.2',
  '192.0.2.*',
  '192.0.2.0/33',
  '192.0.002.001',
  '192.0.2.1:8080',
  '192.0.2.1-192.0.2.9',
  '192.0.2.1 192.0.2.2',
  '192.0.2.1,192.0.2.2',
  '192.0.2.1;192.0.2.2',
  '192,0,2,1',
  'deny 192.0.2.1;',
  'http://192.0.2.1/',
  '[2001:db8::1]:443',
  '2001:db8::g',
  'not an address',
  '"unclosed',
])('%s is refused with its line', (line) => {
  expect(() => readBlacklist(`# list\n192.0.2.9\n${line}\n`)).toThrow(/^nothing was imported:\n {2}line 3: [^\n]+$/);
});

test('text in another encoding is named as such', () => {
  expect(() => readBlacklist(Buffer.from('\ufeff192.0.2.1\n', 'utf16le').toString())).toThrow('Save the file as UTF-8');
});

test('a comment in another encoding does no harm', () => {
  const text = Buffer.from('# Büro\n192.0.2.1 # Büro\n', 'latin1').toString();
  expect(readBlacklist(text)).toMatchObject([{ subject: '192.0.2.1' }]);
});

test('an empty file, as a failed download leaves, is an error; a list with no entries is not', () => {
  expect(() => readBlacklist('')).toThrow('the file is empty');
  expect(readBlacklist('# nobody yet\n')).toEqual([]);
});

test('only the first ten mistakes are named', () => {
  expect(() => readBlacklist('1.2.3\n'.repeat(5000))).toThrow(/line 10: .*\n {2}and more$/);
});
