/** State that survives a reload. */

import { type Dispatch, type StateUpdater, useLayoutEffect, useState } from "preact/hooks";

const PREFIX = "toolsift:";

/** `fallback` also gives the type, so that a value of another version's shape is not used. */
function read<Value>(key: string, fallback: Value): Value {
  try {
    const value = JSON.parse(localStorage.getItem(PREFIX + key) ?? "null");
    if (value === null || typeof value !== typeof fallback) return fallback;
    return typeof value === "object" ? { ...fallback, ...value } : value;
  } catch {
    return fallback;
  }
}

/** Like `useState`. The third item is false while the browser refuses to keep the value. */
export function useStored<Value>(
  key: string,
  fallback: Value,
): [Value, Dispatch<StateUpdater<Value>>, boolean] {
  const [value, setValue] = useState(() => read(key, fallback));
  const [isKept, setKept] = useState(true);
  useLayoutEffect(() => {
    try {
      localStorage.setItem(PREFIX + key, JSON.stringify(value));
      setKept(true);
    } catch {
      setKept(false);
    }
  }, [key, value]);
  return [value, setValue, isKept];
}
