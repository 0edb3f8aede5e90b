import { expect, test } from 'vitest';
import { formatRange } from '../../src/common/address.ts';
import { readList } from '../../src/list-files/read-list.ts';

const read = (text: string) =>
  readList(text, 'ban').entries.map((entry) => [entry.kind, entry.key ?? formatRange(entry.ranges[0]), entry.reason]);

test.each([
  ['LF', '192.0.2.1\n198.51.100.0/24\n'],
  ['CRLF and a byte order mark', '\ufeff192.0.2.1\r\n198.51.100.0/24\r\n'],
  ['CR and no last line break', '192.0.2.1\r198.51.100.0/24'],
  ['comments and blank lines', '# abuse\n\n; feed\n// note\n192.0.2.1\n \t\n198.51.100.0/24\n'],
  ['padding and invisible characters', '\t192.0.2.1\u00a0\n\u200b198.51.100.0/24  \n'],
  ['quotes and separators', `"192.0.2.1",\n'198.51.100.0/24';\n,,\n`],
  ['other spellings', '::ffff:192.0.2.1\n198.51.100.7/24\n'],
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
  '192.0.2.9-192.0.2.1',
  '192.0.2.1-2001:db8::1',
  '192.0.2.1 - 9',
  '192.0.2.0/255.0.255.0',
  '192.0.2.1 -> 192.0.2.2',
  '192.0.2.1:4000,192.0.2.2',
  '192.0.2.1|alice',
  '192.0.2.1 192.0.2.2',
  '192.0.2.1,192.0.2.2',
  '192.0.2.1;192.0.2.2',
  '192,0,2,1',
  'permit 192.0.2.1',
  'deny 192.0.2.300;',
  'http://192.0.2.1/',
  '[2001:db8::1]:443',
  '2001:db8::g',
  'not an address',
  '"unclosed',
])('%s is refused with its line', (line) => {
  expect(() => read(`# list\n192.0.2.9\n${line}\n`)).toThrow(/^nothing was imported:\n {2}line 3: [^\n]+$/);
});

test('a lone quote in a comment joins no lines', () => {
  expect(read('"Ann Lee" # 5" disk\neve ;"x\nbob')).toHaveLength(3);
});

test('text in another encoding is named as such', () => {
  expect(() => read(Buffer.from('\ufeff192.0.2.1\n', 'utf16le').toString())).toThrow('Save the file as UTF-8');
});

test('a comment in another encoding does no harm', () => {
  const text = Buffer.from('# Büro\n192.0.2.1 # Büro\n', 'latin1').toString();
  expect(read(text)).toMatchObject([['address', '192.0.2.1', expect.any(String)]]);
});

test('an empty file, as a failed download leaves, is an error; a list with no entries is not', () => {
  expect(() => read('')).toThrow('the file is empty');
  expect(read('# nobody yet\n')).toEqual([]);
});

test('only the first ten mistakes are named', () => {
  expect(() => read('1.2.3\n'.repeat(5000))).toThrow(/line 10: .*\n {2}and more$/);
});

test.each([
  ['mallory', undefined],
  ['ip:192.0.2.1', undefined],
  ['alice|192.0.2.1', undefined],
  ['host-7', undefined],
  ['{3f2a}', undefined],
  ['deny', undefined],
  ['mallory', 'ip abuse'],
  ['mallory', 'seen at; 192.0.2.1'],
])('the key %s may come first', (key, comment) => {
  const text = `${key}${comment ? ` ; ${comment}` : ''}\n192.0.2.9 ; bot\n192.0.2.2 - 192.0.2.3\n`;
  expect(read(text)).toEqual([
    ['key', key, comment],
    ['address', '192.0.2.9', 'bot'],
    ['address', '192.0.2.2/31', undefined],
  ]);
});
