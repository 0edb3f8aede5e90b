/** These hold commas even when they are sent once. */
const HAS_COMMAS = /^(user-agent|accept.*|authorization)$/;

/** Whether a header was sent more than once, where its values have been joined with `separator`. */
export function isJoined(name: string, value: string, separator: string): boolean {
  return value.includes(separator) && (!HAS_COMMAS.test(name) || /^(bearer|basic) /i.test(value));
}
