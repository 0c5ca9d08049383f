import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

import type { Position } from "./workspace.ts";

const TOKENS_PER_SECOND = [2, 8, 25, 100, 1000, 10_000];

interface Props {
  position: Position;
  total: number;
  onChange: (update: (position: Position) => Position) => void;
}

/** Moves through the replay. */
export function Player({ position, total, onChange }: Props): JSX.Element {
  const [speed, setSpeed] = useState(25);
  const { isPlaying } = position;
  const step = Math.min(position.step, total);

  // The step follows the clock, so a frame that is slow to draw does not slow the replay.
  useLayoutEffect(() => {
    if (!isPlaying) return undefined;
    const began = performance.now();
    let frame = requestAnimationFrame(function tick() {
      const due = Math.min(total, step + Math.floor(((performance.now() - began) * speed) / 1000));
      onChange((now) =>
        now.isPlaying && now.step !== due ? { step: due, isPlaying: due < total } : now,
      );
      frame = requestAnimationFrame(tick);
    });
    return () => cancelAnimationFrame(frame);
  }, [isPlaying, speed, total]);

  const seek = (to: number) =>
    onChange(() => ({ step: Math.max(0, Math.min(total, to)), isPlaying: false }));
  const toggle = () => onChange(() => ({ step: step === total ? 0 : step, isPlaying: !isPlaying }));
  return (
    <div class="player">
      <button class="primary" disabled={total === 0} onClick={toggle}>
        {isPlaying ? "Pause" : step === total ? "Replay" : "Play"}
      </button>
      <button aria-label="Step back" title="Step back" onClick={() => seek(step - 1)}>
        ‹
      </button>
      <button aria-label="Step forward" title="Step forward" onClick={() => seek(step + 1)}>
        ›
      </button>
      <input
        type="range"
        aria-label="Position"
        max={total}
        value={step}
        onInput={(event) => seek(event.currentTarget.valueAsNumber)}
      />
      <small>
        {step} / {total}
      </small>
      <select
        aria-label="Speed"
        value={speed}
        onChange={(event) => setSpeed(Number(event.currentTarget.value))}
      >
        {TOKENS_PER_SECOND.map((rate) => (
          <option key={rate} value={rate}>
            {rate.toLocaleString("en")} tokens/s
          </option>
        ))}
      </select>
    </div>
  );
}
