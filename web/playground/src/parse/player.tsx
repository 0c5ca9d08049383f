import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";

const TOKENS_PER_SECOND = [2, 8, 25, 100];

interface Props {
  step: number;
  total: number;
  onStep: (step: number) => void;
}

/** Moves through the replay. */
export function Player({ step, total, onStep }: Props): JSX.Element {
  const [playing, setPlaying] = useState(false);
  const [speed, setSpeed] = useState(25);

  useEffect(() => {
    if (!playing) return undefined;
    if (step >= total) return setPlaying(false);
    const timer = setTimeout(() => onStep(step + 1), 1000 / speed);
    return () => clearTimeout(timer);
  }, [playing, speed, step, total, onStep]);

  const seek = (to: number) => {
    setPlaying(false);
    onStep(Math.max(0, Math.min(total, to)));
  };
  const toggle = () => {
    if (step === total) onStep(0);
    setPlaying(!playing);
  };
  return (
    <div class="player">
      <button class="primary" onClick={toggle}>
        {playing ? "Pause" : step === total ? "Replay" : "Play"}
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
            {rate} tokens/s
          </option>
        ))}
      </select>
    </div>
  );
}
