import { type Parsers, Tokens } from "./core.ts";
import { coreOptions } from "./options.ts";
import { Sink } from "./sink.ts";
import { Stream } from "./stream.ts";
import { type Ending, resultOf, transform } from "./transform.ts";
import type { Delta, Dialect, EndReason, Input, Options, Result, Tokenizer } from "./types.ts";

const vocabularies = new WeakMap<Tokenizer, Tokens>();
let noVocabulary: Tokens | undefined;

/** The parser of one format. Its methods are synchronous. */
export class Parser {
  readonly dialect: Dialect;
  readonly #parsers: Parsers;

  /** @internal */
  constructor(parsers: Parsers, dialect: Dialect) {
    this.#parsers = parsers;
    this.dialect = dialect;
  }

  /** Parses a whole generation. */
  parse(input: Input, options: Options = {}, reason: EndReason = "stop"): Result {
    const stream = this.open(options);
    try {
      stream.push(input);
      return resultOf(stream.finish(reason));
    } finally {
      stream.close();
    }
  }

  /** Starts a stream. */
  open(options: Options = {}): Stream {
    const sink = new Sink();
    const core = this.#parsers.open(
      this.dialect.name,
      coreOptions(options),
      vocabulary(options.tokenizer),
      sink,
    );
    return new Stream(core, sink);
  }

  /** Starts a stream that text or token ids are piped through. */
  transform(options: Options = {}, ending: Ending = "stop"): TransformStream<Input, Delta> {
    return transform(() => this.open(options), ending);
  }
}

function vocabulary(tokenizer: Tokenizer | undefined): Tokens {
  if (!tokenizer) return (noVocabulary ??= new Tokens());
  if (!(tokenizer.table instanceof Uint8Array)) {
    throw new TypeError("`tokenizer` must come from `loadTokenizer` in `toolsift/tokenizer`");
  }
  if (!vocabularies.has(tokenizer)) vocabularies.set(tokenizer, new Tokens(tokenizer.table));
  return vocabularies.get(tokenizer)!;
}
