import { expect, test } from 'vitest';
import { clip, printableJson, table } from '../../src/cli/terminal.ts';
import { printable } from '../../src/common/printable.ts';

const hostile = 'a\x1b[2J\r\n\x07\x7f\x9b\u202e\u2028\ud800\u{e0041}b';

test('control characters are spelled out and other text is kept', () => {
  expect(printable(hostile)).toBe(String.raw`a\x1b[2J\x0d\x0a\x07\x7f\x9b\u{202e}\u{2028}\u{d800}\u{e0041}b`);
  expect(printable('Zoë 東京 🙂')).toBe('Zoë 東京 🙂');
});

test('JSON holds no control character and reads back the same', () => {
  const json = printableJson({ key: hostile });
  expect(json).toMatch(/^[ -~\n]+$/);
  expect(JSON.parse(json)).toEqual({ key: hostile });
});

test('a table aligns text left and numbers right, wide characters included', () => {
  const rows = [
    ['東京', 1200, '5%'],
    ['a\tb', undefined, '100%'],
  ];
  expect(table(['KEY', 'COUNT', 'SHARE'], rows, ['SHARE']).split('\n')).toEqual([
    'KEY     COUNT  SHARE',
    '東京    1,200     5%',
    'a\\x09b      -   100%',
  ]);
});

test('clipping counts columns', () => {
  expect(['abcde', 'abcdef', '東京都a'].map((text) => clip(text, 5))).toEqual(['abcde', 'abcd…', '東京…']);
});
