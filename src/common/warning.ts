/** Tells the operator through `process.on('warning')`. `code` is the name that the docs give the warning. */
export function warn(code: `WEIRGATE_${string}`, message: string): void {
  process.emitWarning(message, { type: 'WeirgateWarning', code });
}
