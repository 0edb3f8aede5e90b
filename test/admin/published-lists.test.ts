import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatRange } from '../../src/common/address.ts';
import { readList } from '../../src/list-files/read-list.ts';
import { rangesIn, spanOf } from '../../src/list-files/spans.ts';

const [A, B, OTHER] = ['203.0.113.7', '198.51.100.0/24', '192.0.2.1'];
const json = (value) => JSON.stringify(value, null, 1);
const jsonLines = (...values) => values.map((value) => JSON.stringify(value)).join('\n');
const listed = (text, list = 'ban') =>
  readList(text, list).entries.flatMap((entry) => entry.ranges?.map(formatRange) ?? `key ${entry.key}`);
const skipped = (text, list = 'ban') => readList(text, list).skipped.map(({ place }) => place);

const LAYOUTS = {
  'counts after': `# IP\tlists\n${A}\t9\n${B}\t24`,
  'counts before': `     12 ${A}\n      3 ${B}`,
  'notes after': `${A} scanner, ssh # seen by ${OTHER}\n${B} - spam`,
  'a heading over one column': `ip\n${A} # bot\n${B}`,
  'a heading with spaces': `IP Address\n${A}\n${B}`,
  'aligned columns': `Source IP     Hits\n-----------   ----\n${A}   4\n${B}  2`,
  'a Markdown table': `| Seen | IP |\n|---|---|\n| today | ${A} |\n| today | ${B} |`,
  'dash ranges': `${A}-${A}\n198.51.100.0 – 198.51.100.255`,
  netmasks: `${A}/255.255.255.255\n198.51.100.0 255.255.255.0`,
  'a column of masks': `network,prefix\n${A},32\n198.51.100.0,24`,
  'start and end columns': `start_ip,end_ip,country\n${A},${A},ZZ\n198.51.100.0,198.51.100.255,ZZ`,
  P2P: `Bots:${A}-${A}\nEve's, Inc: east:198.51.100.0-198.51.100.255`,
  DShield: `# top\n${A}\t${A}\t32\t9\tNet, Inc\tZZ\tNone\n198.51.100.0\t198.51.100.255\t24\t5\t-\t-\ta@example.com`,
  'older DShield': `#\nStart\tEnd\tNetmask\tAttacks\tName\n203.000.113.007\t203.000.113.007\t32\t9\n198.051.100.000\t198.051.100.255\t24\t5\tNet`,
  'DShield with spaces': `Start End Netblock Attacks Name\n${A} ${A} 32 9 Some Net\n198.51.100.0 198.51.100.255 24 5 Net`,
  'CSV with no heading': `2026-01-02 10:00:00,${A},443\n15.01.2026,"${B}",80`,
  'CSV with a commented heading': `# Seen,IP,Reporter\n#\n2026-01-02,${A},${OTHER}\n2026-01-02,${B},${OTHER}\n# END`,
  'CSV in quotes': `"first_seen_utc","dst_ip","malware"\n"2026-01-02","${A}","a ""b"", c"\n"2026-01-02","${B}",""`,
  'CSV with a line break in a cell': `ip,note\n${A},"seen by\n${OTHER}\n# twice"\n${B},`,
  'CSV with a line break before the address': `by,note,ip\n${OTHER},"a\nb",${A}\n${OTHER},,${B}`,
  'CSV with a line break and no heading': `${A},"seen by\n${OTHER} twice"\n${B},x`,
  'a row of totals': `ip,hits\n${A},1\n${B},2\nTotal,3`,
  'a code fence': `\`\`\`json\n${json([A, B])}\n\`\`\`\n`,
  'CSV with the reporter': `reporter_ip,ipAddress\n${OTHER},${A}\n${OTHER},${B}`,
  semicolons: `\ufeffIP-Adresse;Grund\r\n${A};Spam\r\n;\r\n${B};Scan\r\n`,
  'semicolons under a heading that could be a key': `Offender;Reason\n${A};spam\n${B};scan`,
  'semicolons and a number first': `1;spam;${A}\n2;scan;${B}`,
  'semicolons and an empty cell first': `Note;IP\n;${A}\nscan;${B}`,
  'title rows': `Blocked addresses,,\nAs of 15.03.2026,,\n,,\nid,ip,why\n1,${A},x\n2,${B},y`,
  'a heading in unknown words': `Quand,Qui\nhier,${A}\nhier,${B}`,
  'a repeated heading': `ip;hits\n${A};1\nip;hits\n${B};2`,
  "CrowdSec's CSV": `id,source,ip,action\n1,cscli,Ip:${A},ban\n2,cscli,Range:${B},ban\n3,cscli,Country:ZZ,ban`,
  nginx: `location / {\n  allow ${OTHER};\n  deny ${A}; deny ${B}; # bots\n  deny all;\n}`,
  'Apache 2.2': `Order allow,deny\nAllow from all\nDeny from ${A} 198.51.100.0/255.255.255.0`,
  'Apache 2.4': `<RequireAll>\nRequire all granted\nRequire not ip ${A}\nRequire not ip ${B}\n</RequireAll>`,
  ipset: `create bad hash:net family inet\nadd bad ${A} timeout 0\nadd bad ${B}\nadd bad ${OTHER} nomatch`,
  Tor: `ExitNode 00AA\nPublished 2026-01-02 10:00:00\nExitAddress ${A} 2026-01-02 11:00:00\nExitAddress ${B} 2026-01-02`,
  'a JSON array': `\ufeff${json([A, B])}`,
  'JSON rows': json([
    [A, 9],
    [B, 4],
  ]),
  'JSON under comments': `# daily\n// feed\n${json([A, B])}`,
  'JSON Lines': jsonLines({ cidr: A, rir: 'arin' }, { cidr: B }, { type: 'metadata', records: 2 }),
  'JSON records': json({
    meta: { at: '2026-01-02T10:00:00' },
    data: [{ ipAddress: A, reports: [{ by: OTHER }] }, { ipAddress: B }],
  }),
  'JSON with host names': json([
    { ip_address: A, hostname: `${OTHER}.example.net` },
    { ip_address: B, hostname: null },
  ]),
  'JSON prefixes': json({ syncToken: '1', prefixes: [{ ipv4Prefix: A }, { ip_prefix: B, network_border_group: 'x' }] }),
  'JSON in an envelope': json({ result: { ipv4_cidrs: [A, B], ipv6_cidrs: [] }, success: true, errors: [] }),
  'JSON with other arrays': json({
    ssh_keys: ['ssh-rsa AAAA'],
    hooks: [A],
    web: [B],
    domains: { site: ['*.example.com'] },
  }),
  'JSON keyed by address': json({ [A]: { by: OTHER }, [B]: 2 }),
  'JSON with both lists': json({ allow: [OTHER], deny: [A, B] }),
  "CrowdSec's stream": json({
    deleted: [{ scope: 'Ip', value: OTHER }],
    new: [
      { scope: 'Ip', value: A },
      { scope: 'Range', value: B },
    ],
  }),
  "CrowdSec's alerts": json([
    { source: { ip: OTHER }, decisions: [{ value: A }, { value: B }, { value: OTHER, type: 'captcha' }] },
  ]),
  'the JSON of weirgate bans': json({
    entries: [
      { key: A, kind: 'address' },
      { key: OTHER, kind: 'key' },
      { key: B, kind: 'address' },
    ],
  }),
};

test.each(Object.entries(LAYOUTS))('reads %s', (_, text) => {
  expect(listed(text)).toEqual([A, B]);
});

test.each([
  ['two addresses', `${A}\n${A}\t${OTHER}\t443`, 'line 2: it is unclear'],
  ['a source and a destination', `src_ip,dst_ip\n${A},${OTHER}`, 'line 2: it is unclear'],
  ['a start and an end that the length denies', `198.51.100.0\t198.51.100.9\t24`, 'line 1: it is unclear'],
  ['two addresses in JSON', json([{ source: { ip: A }, destination: { ip: OTHER } }]), '[0]: it is unclear'],
  ['two addresses in JSON Lines', jsonLines({ ip: A }, { src: A, dst: OTHER }), 'line 2: it is unclear'],
  ['an address beside a list', json({ your_ip: OTHER, data: [A] }), 'the document: it is unclear'],
  ['a missing address', `ip,reporter\n${A},x\nN/A,${OTHER}`, `line 3: 'N/A' is not an address`],
  ['a word in a table', `${A}\t9\nN/A`, 'line 2'],
  ['a malformed first row', `203.0.113\t9\n${A}\t9`, 'line 1'],
  ['an open quote', `ip,note\n${A},"x\n${B},y`, 'line 2: a quote is not closed'],
  ['a word among addresses in JSON', json({ ips: [A, 'mallory'] }), 'ips[1]'],
  ['a malformed address in JSON', json([{ cidr: A }, { cidr: 'none' }]), '[1]'],
  ['JSON with no address', json(['mallory']), 'holds no address'],
  ['a JSON error', json({ error: 'slow down', ip: OTHER }), 'reports an error'],
  ['JSON that is cut off', `{"cidr":"${A}"}\n{"cidr":"198.`, 'starts on line 2'],
  ['an error page', '<html>\n<body>\nForbidden\n</body>\n</html>', 'line 1 is HTML'],
  ...['Forbidden\n', 'Unauthorized.', 'not_found', '429'].map((word) => [
    'an error in one word',
    word,
    'an error message',
  ]),
  ['an error in words', `Your address ${OTHER} is rate limited`, 'line 1'],
  ['other nginx directives', `deny ${A};\nset_real_ip_from ${OTHER};`, 'line 2'],
  ['a section that reverses its lines', `<RequireNone>\nRequire ip ${A}\n</RequireNone>`, 'line 1'],
  ['deep JSON', '['.repeat(1e6), 'at most 32 levels'],
  ['a wide row', `${A},`.repeat(1001), '1,000 fields'],
  ['a long line', 'x'.repeat(70_000), 'line 1 has more'],
  ['too many lines', `${A}\n`.repeat(1_000_001), 'at most 1,000,000 lines'],
  ['ranges that split into too many', '::1-ffff:ffff:ffff:ffff:ffff:ffff:ffff:fffe\n'.repeat(4000), '1,000,000 CIDR'],
])('refuses %s', (_, text, message) => {
  expect(() => readList(text, 'ban')).toThrow(message);
});

test.each(['[]', 'null\n', 'ip\n', 'ip;reason\n', 'duration,scope,value\n'])('%j is an empty list', (text) => {
  expect(listed(text)).toEqual([]);
});

test('a rule for the other list is skipped, and cut out of a range that holds it', () => {
  const text = 'deny 192.0.2.1;\nallow 192.0.2.0/30;\ndeny all;';
  expect([listed(text), skipped(text)]).toEqual([['192.0.2.1'], [2, 3]]);
  expect([listed(text, 'allow'), skipped(text, 'allow')]).toEqual([
    ['192.0.2.0', '192.0.2.2/31'],
    [1, 3],
  ]);
  expect(listed(`ip,action\n${A},block\n${OTHER},allow`)).toEqual([A]);
});

test('titles are named, as one might have been meant as a key', () => {
  expect(skipped(`mallory\n${A},9`)).toEqual([1]);
});

test('both addresses of a dual-stack host are read', () => {
  expect(listed(`ipv4,ipv6\n${A},2001:db8::7`)).toEqual([A, '2001:db8::7']);
});

test('a decision keeps its reason and its duration, but an attack its duration to itself', () => {
  const decisions = `duration,scope,value,reason\n1h0m0.0004s,ip,${A},probing\n-3s,ip,${OTHER},old`;
  expect(readList(decisions, 'ban')).toMatchObject({
    entries: [{ forMs: 3_600_001, reason: 'probing' }],
    skipped: [{ place: 3, cause: 'it has expired' }],
  });
  expect(readList(`ip,duration\n${A},5s`, 'ban').entries[0].forMs).toBeUndefined();
});

test.each([`${A} \x1b[2J\u2028 ${A}:80`, '{"\x1b[2J', json({ '\x1b[2J': [A, '\x9b'] })])(
  'errors are printable',
  (text) => {
    expect(() => readList(text, 'ban')).toThrow(/^[\n -~]+$/);
  },
);

test.each([
  ['IPv4', fc.nat(2 ** 32 - 1)],
  ['IPv6', fc.bigInt(0n, 2n ** 128n - 1n)],
])('the CIDR ranges of an %s span are aligned, and cover it exactly', (_, address) => {
  fc.assert(
    fc.property(address, address, (a, b) => {
      const [first, last] = a < b ? [a, b] : [b, a];
      let next = BigInt(first);
      for (const part of rangesIn({ first, last }).map(spanOf)) {
        const size = BigInt(part.last) - next + 1n;
        expect([BigInt(part.first), next % size]).toEqual([next, 0n]);
        next += size;
      }
      expect(next).toBe(BigInt(last) + 1n);
    }),
  );
});

test.each(['"Forbidden"', 'mallory', 'Forbidden\nmallory'])('%j is a list of keys', (text) => {
  expect(readList(text, 'ban').entries.map(({ kind }) => kind)).toEqual(text.split('\n').map(() => 'key'));
});
