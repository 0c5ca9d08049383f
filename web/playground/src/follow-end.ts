import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

const SLACK_PIXELS = 48;

/** Keeps a box scrolled to its end as it fills, unless the reader has scrolled away since `restart` changed. */
export function useFollowEnd<Box extends HTMLElement>(restart?: unknown): RefObject<Box | null> {
  const box = useRef<Box>(null);
  const before = box.current;
  const atEnd =
    !before || before.scrollHeight - before.scrollTop - before.clientHeight < SLACK_PIXELS;
  useLayoutEffect(() => {
    if (atEnd) box.current?.scrollTo({ top: box.current.scrollHeight });
  });
  useLayoutEffect(() => void box.current?.scrollTo({ top: box.current.scrollHeight }), [restart]);
  return box;
}
