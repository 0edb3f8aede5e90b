/** Undefined unless `value` is an http or https URL. */
export function parseHttpUrl(value: unknown): URL | undefined {
  const url = typeof value === 'string' ? URL.parse(value) : null;
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}

/** `fetch` refuses such a URL, with an error that repeats it whole. */
export function hasCredentials({ username, password }: URL): boolean {
  return username !== '' || password !== '';
}
