/**
 * The place of the last `separator` before `end` that is outside quotes, or -1. Headers are read from the right, where
 * trusted proxies wrote, so that nothing a client put on the left can change how that part is split.
 */
function lastOutsideQuotes(text: string, separator: string, end: number): number {
  let isQuoted = false;
  for (let index = end - 1; index >= 0; index--) {
    if (text[index] === '"' && !(isQuoted && text[index - 1] === '\\')) isQuoted = !isQuoted;
    else if (text[index] === separator && !isQuoted) return index;
  }
  return -1;
}

/** The `for` of an RFC 7239 element. */
function forParameter(element: string): string {
  for (let end = element.length; end > 0;) {
    const start = lastOutsideQuotes(element, ';', end);
    const pair = element.slice(start + 1, end).trim();
    if (pair.slice(0, 4).toLowerCase() === 'for=') return pair.slice(4).replaceAll('"', '');
    end = start;
  }
  return 'unknown';
}

function addressIn(name: string, element: string): string {
  if (name === 'forwarded') return forParameter(element);
  // CloudFront always adds the port, and puts no brackets around IPv6.
  return name === 'cloudfront-viewer-address' ? element.replace(/:\d+$/, '') : element;
}

/** Shows `visit` the hops of a forwarding header, nearest first, for as long as it returns true. */
export function walkHops(name: string, value: string, visit: (hop: string) => boolean): void {
  const isStandard = name === 'forwarded';
  for (let end = value.length; end > 0;) {
    const start = isStandard ? lastOutsideQuotes(value, ',', end) : value.lastIndexOf(',', end - 1);
    const element = value.slice(start + 1, end).trim();
    if (element !== '' && !visit(addressIn(name, element))) return;
    end = start;
  }
}
