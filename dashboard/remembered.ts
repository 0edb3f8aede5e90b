import { useState } from 'preact/hooks';

/** A choice that outlasts a reload of this tab. `choices`, if given, are the only values that are taken up again. */
export function useRemembered<T extends string>(
  name: string,
  usual: T,
  choices?: readonly T[],
): [T, (value: T) => void] {
  const key = `weirgate-${name}`;
  const [value, setValue] = useState(() => {
    const stored = sessionStorage.getItem(key) as T | null;
    return stored !== null && (choices?.includes(stored) ?? true) ? stored : usual;
  });
  function choose(next: T) {
    sessionStorage.setItem(key, next);
    setValue(next);
  }
  return [value, choose];
}
