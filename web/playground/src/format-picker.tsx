/* oxlint-disable jsx-a11y/prefer-tag-over-role, jsx-a11y/no-noninteractive-element-to-interactive-role -- A `select` cannot be searched. */

import type { JSX } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Plugin } from "toolsift/plugin";

import { allFormats, findFormat, type Format, searchFormats } from "./formats.ts";

interface Props {
  value: string;
  plugins: readonly Plugin[];
  /** The label of a first choice, whose value is empty. */
  automatic?: string;
  onChange: (name: string) => void;
}

interface Choice {
  value: string;
  label: string;
  detail: string;
}

function toChoice({ name, aliases, models, plugin }: Format): Choice {
  const details = [models, aliases.length > 0 && `also ${aliases.join(", ")}`, plugin?.fileName];
  return { value: name, label: name, detail: details.filter(Boolean).join(" · ") };
}

/** A list of formats that is searched by model, alias and name. */
export function FormatPicker({ value, plugins, automatic, onChange }: Props): JSX.Element {
  /** Absent while the list is closed. */
  const [query, setQuery] = useState<string>();
  const [active, setActive] = useState(0);
  const list = useRef<HTMLUListElement>(null);
  const id = useId();

  const name = findFormat(value, plugins)?.name ?? value;
  const shown = name || automatic;
  const isOpen = query !== undefined;
  const choices = searchFormats(allFormats(plugins), query ?? "").map(toChoice);
  if (automatic && !query) choices.unshift({ value: "", label: automatic, detail: "" });

  useLayoutEffect(() => {
    list.current?.children[active]?.scrollIntoView({ block: "nearest" });
  }, [active, isOpen]);

  const open = () => {
    if (isOpen) return;
    setQuery("");
    setActive(
      Math.max(
        0,
        choices.findIndex((choice) => choice.value === name),
      ),
    );
  };
  const choose = (choice: Choice | undefined) => {
    if (choice) onChange(choice.value);
    setQuery(undefined);
  };
  const move = (by: number) =>
    isOpen ? setActive(Math.max(0, Math.min(choices.length - 1, active + by))) : open();
  const keys: Record<string, () => void> = {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    Enter: () => (isOpen ? choose(choices[active]) : open()),
    Escape: () => setQuery(undefined),
  };

  return (
    <div class="field format-picker">
      <label htmlFor={id}>Format</label>
      <input
        id={id}
        role="combobox"
        autocomplete="off"
        spellcheck={false}
        aria-autocomplete="list"
        aria-expanded={isOpen}
        aria-controls={`${id}-list`}
        aria-activedescendant={isOpen ? `${id}-${active}` : undefined}
        placeholder="Search by model or name"
        value={query ?? shown}
        onClick={open}
        onBlur={() => setQuery(undefined)}
        onInput={({ currentTarget }) => {
          setQuery(currentTarget.value);
          setActive(0);
        }}
        onKeyDown={(event) => {
          if (!Object.hasOwn(keys, event.key)) return;
          event.preventDefault();
          keys[event.key]!();
        }}
      />
      {isOpen && (
        // Pressing on the list must not take the focus from the field, which would close it.
        <ul
          id={`${id}-list`}
          ref={list}
          role="listbox"
          aria-label="Formats"
          onMouseDown={(event) => event.preventDefault()}
        >
          {choices.map((choice, index) => (
            // oxlint-disable-next-line jsx-a11y/click-events-have-key-events -- The field takes the keys.
            <li
              key={choice.value}
              id={`${id}-${index}`}
              role="option"
              aria-selected={index === active}
              onClick={() => choose(choice)}
            >
              <strong>{choice.label}</strong> <small>{choice.detail}</small>
            </li>
          ))}
          {choices.length === 0 && <li class="empty">No format has that name or model.</li>}
        </ul>
      )}
    </div>
  );
}
