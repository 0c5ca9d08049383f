/** Models to pick from: a few that call tools well for their size, and those that are stored. */

import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import {
  DEFAULT_MODEL,
  listStoredModels,
  removeStoredModel,
  type StoredModel,
} from "toolsift/chat";

/** `bytes` is the size of the download. */
const SUGGESTED: StoredModel[] = [
  { name: DEFAULT_MODEL, bytes: 0.7e9 },
  { name: "Qwen/Qwen2.5-0.5B-Instruct", bytes: 1e9 },
  { name: "Qwen/Qwen3-0.6B", bytes: 1.5e9 },
];

function sizeLabel(bytes: number): string {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${Math.round(bytes / 1e6)} MB` : `${Math.ceil(bytes / 1e3)} KB`;
}

interface ListProps {
  title: string;
  models: StoredModel[];
  onPick: (name: string) => void;
  onRemove?: (name: string) => void;
}

function ModelList({ title, models, onPick, onRemove }: ListProps): JSX.Element | null {
  if (models.length === 0) return null;
  return (
    <fieldset class="models">
      <legend>{title}</legend>
      {models.map(({ name, bytes }) => (
        <div key={name}>
          <button type="button" class="quiet name" onClick={() => onPick(name)}>
            {name}
          </button>
          <small>{sizeLabel(bytes)}</small>
          {onRemove && (
            <button
              type="button"
              class="quiet"
              aria-label={`Remove ${name}`}
              onClick={() => onRemove(name)}
            >
              Remove
            </button>
          )}
        </div>
      ))}
    </fieldset>
  );
}

export function SuggestedModels({ onPick }: Pick<ListProps, "onPick">): JSX.Element {
  return <ModelList title="Suggested" models={SUGGESTED} onPick={onPick} />;
}

export function StoredModels({ onPick }: Pick<ListProps, "onPick">): JSX.Element {
  const [models, setModels] = useState<StoredModel[]>([]);
  const refresh = () => listStoredModels().then(setModels);
  useEffect(() => void refresh(), []);
  const remove = (name: string) => removeStoredModel(name).then(refresh);
  return (
    <ModelList title="Stored in this browser" models={models} onPick={onPick} onRemove={remove} />
  );
}
