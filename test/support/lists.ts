/** A list of different public addresses, from 20.0.0.0 on. */
export function addressLines(count: number, first = 0) {
  const addressAt = (index: number) => `20.${index >> 16}.${(index >> 8) & 255}.${index & 255}`;
  return Array.from({ length: count }, (_, index) => addressAt(first + index)).join('\n');
}
