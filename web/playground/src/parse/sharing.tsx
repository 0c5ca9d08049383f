import type { JSX } from "preact";
import type { Result } from "toolsift";

import { toCaseLine } from "./case-line.ts";
import { CopyButton } from "./copy-button.tsx";
import { toFragment } from "./link.ts";
import type { Example } from "./workspace.ts";

function saveAsFile(line: string): string {
  const href = URL.createObjectURL(new Blob([`${line}\n`]));
  Object.assign(document.createElement("a"), { href, download: "case.jsonl" }).click();
  URL.revokeObjectURL(href);
  return "Saved";
}

/** Hands the state to others, as a link or as a case for a bug report. */
export function Sharing({
  result,
  ...state
}: Omit<Example, "label"> & { result: Result | undefined }): JSX.Element {
  const link = async () => {
    history.replaceState(null, "", await toFragment(state));
    return location.href;
  };
  return (
    <>
      <CopyButton
        label="Copy case"
        title="One line for a bug report, which toolsift parse --jsonl replays"
        text={() => toCaseLine(state.source, result)}
        fallback={saveAsFile}
      />
      <CopyButton
        label="Copy link"
        title="The input and this moment of the replay"
        text={link}
        fallback={() => "In the address bar"}
      />
    </>
  );
}
