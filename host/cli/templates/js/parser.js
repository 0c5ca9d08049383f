// Reads <think> blocks, and calls such as <call>find {"q": "tea"}</call>.
// The interface that this file exports is documented in wit/.

const [THINK, END_THINK, CALL, END_CALL] = ["<think>", "</think>", "<call>", "</call>"];
const MARKERS = [THINK, END_THINK, CALL, END_CALL];
const HEADER = /^\s*([\w.-]{1,256})\s*(?=\{)/;

const DIALECT = {
  name: "PARSER_NAME",
  aliases: [],
  models: "",
  fallback: false,
  callId: { tag: "any" },
  reasoning: [{ open: THINK, close: END_THINK }],
  framing: {
    callsOpen: "",
    callOpen: `${CALL}{name} `,
    arguments: { tag: "json" },
    callClose: END_CALL,
    callSeparator: "\n",
    callsClose: "",
    parallel: true,
  },
};

/** The text after an opening marker, which is held until the closing one. */
class Call {
  text = "";
  inString = false;
  #escaped = false;

  /** @param {string} text */
  add(text) {
    this.text += text;
    for (const character of text) {
      if (character === '"' && !this.#escaped) this.inString = !this.inString;
      this.#escaped = this.inString && character === "\\" && !this.#escaped;
    }
  }
}

/** @param {string} text */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** One stream. Each method adds to `events`. */
class Turn {
  events = [];
  /** The end of the text so far, while it may be the start of a marker. */
  #pending = "";
  /** @type {Call | undefined} */
  #call;
  #hasContent = false;

  constructor(settings) {
    this.settings = settings;
    this.channel = settings.reasoningOpen ? "reasoning" : "content";
    // A marker that is a token of the vocabulary is never matched as text.
    this.textMarkers = MARKERS.filter((marker) => !settings.markerTokens.includes(marker));
  }

  read(input) {
    for (const { tag, val } of input.tag === "text" ? [input] : input.val) {
      if (tag === "text") {
        this.#scan(val);
      } else {
        this.#flush();
        this.#marker(this.settings.markerTokens[val]);
      }
    }
  }

  finish() {
    this.#flush();
    if (this.#call) this.#endCall("");
  }

  /** Lets the host serve the content itself, up to the next "<". */
  promise() {
    if (this.#pending || this.#call || !this.#hasContent) return undefined;
    const stopBytes = [1n << BigInt("<".charCodeAt(0)), 0n, 0n, 0n];
    const none = [0n, 0n, 0n, 0n];
    return { tag: "pass", val: { target: "content", stopBytes, withheldBytes: none, secondBytes: none } };
  }

  /** @param {string} text */
  #scan(text) {
    const parts = (this.#pending + text).split(/(?=<)/);
    const mayGrow = (part) => this.textMarkers.some((marker) => marker !== part && marker.startsWith(part));
    this.#pending = mayGrow(parts.at(-1)) ? parts.pop() : "";
    for (const part of parts) {
      const marker = this.textMarkers.find((marker) => part.startsWith(marker));
      if (marker) this.#marker(marker);
      this.#text(part.slice(marker?.length));
    }
  }

  #flush() {
    this.#text(this.#pending);
    this.#pending = "";
  }

  /** @param {string} marker */
  #marker(marker) {
    if (this.#call) {
      if (marker === END_CALL && !this.#call.inString) this.#endCall(marker);
      else this.#text(marker);
    } else if (marker === THINK && !this.#hasContent) {
      this.channel = "reasoning";
    } else if (marker === END_THINK && this.channel === "reasoning") {
      this.channel = "content";
    } else if (marker === CALL && this.channel === "content" && this.settings.tools?.length !== 0) {
      this.#call = new Call();
    } else {
      this.#text(marker);
    }
  }

  /** @param {string} text */
  #text(text) {
    if (this.#call) {
      this.#call.add(text);
    } else if (text) {
      this.#hasContent ||= this.channel === "content" && text.trim() !== "";
      this.#emit(this.channel, text);
    }
  }

  /** @param {string} closer The closing marker, or nothing at the end of the input. */
  #endCall(closer) {
    const { text } = this.#call;
    this.#call = undefined;
    const [header, name] = HEADER.exec(text) ?? [];
    const isUnknown = this.settings.tools?.every((tool) => tool.name !== name);
    if (!header || (isUnknown && this.settings.unknownTools === "text")) {
      this.#text(CALL + text + closer);
      return;
    }
    const json = text.slice(header.length).trim();
    const isComplete = isJson(json);
    this.#emit("call-start", { name });
    if (isUnknown) this.#emit("diagnostic", { kind: "unknown-tool", message: `${name} is not an offered tool` });
    if (isComplete) this.#emit("arguments", json);
    else this.#emit("diagnostic", { kind: "unreadable", message: `the arguments are not JSON: ${json}` });
    this.#emit("call-end", isComplete ? "complete" : "incomplete");
  }

  #emit(tag, val) {
    this.events.push({ kind: { tag, val } });
  }
}

/** @type {Turn} */
let turn;

export const toolParser = {
  describe() {
    return { name: "PACKAGE_NAME", version: "0.1.0", dialects: [DIALECT], reasoningStyles: [] };
  },

  selectMarkers(_settings, addedTokens) {
    return Uint32Array.from(addedTokens.flatMap((token, index) => (MARKERS.includes(token) ? [index] : [])));
  },

  open(settings) {
    turn = new Turn(settings);
  },

  push(_passed, input) {
    turn.read(input);
    return { events: turn.events.splice(0), promise: turn.promise() };
  },

  finish(_passed, input) {
    turn.read(input);
    turn.finish();
    return turn.events;
  },
};
