//! Rewrites what jinja2 has and minijinja lacks into what both have.

/// The filter that stands in for `+` between strings of which some are marked safe.
pub(super) const ADD_MARKUP: &str = "__add_markup";

pub(super) fn portable(source: &str) -> String {
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let source: String = source
        .split_inclusive("{%")
        .map(without_generation_tag)
        .collect();
    with_python_concatenation(&source)
        .split_inclusive("{{")
        .map(|part| with_markup_addition(part).unwrap_or_else(|| part.into()))
        .collect()
}

/// `{% generation %}` marks text for training. Here it is a scope and nothing more.
fn without_generation_tag(part: &str) -> String {
    let statement = part.split_once("%}").map_or("", |(statement, _)| statement);
    match statement.trim_matches(['-', '+']).trim() {
        "generation" | "endgeneration" => part.replacen("generation", "with", 1),
        _ => part.into(),
    }
}

/// In jinja2, adding a string to a safe one escapes it as HTML even when nothing else is escaped.
fn with_markup_addition(part: &str) -> Option<String> {
    let (expression, rest) = part.split_once(" }}")?;
    let (trim, expression) = expression.split_at(expression.find(' ').filter(|&space| space <= 1)?);
    if !expression.contains("|safe + ") {
        return None;
    }
    let (mut operands, mut quote, mut depth, mut escaped) = (String::new(), None, 0, false);
    for character in expression.chars() {
        match (quote, character) {
            (None, '"' | '\'') => quote = Some(character),
            (Some(open), _) if character == open && !escaped => quote = None,
            (None, '(' | '[') => depth += 1,
            (None, ')' | ']') => depth -= 1,
            _ => {}
        }
        escaped = !escaped && character == '\\';
        operands.push(if character == '+' && quote.is_none() && depth == 0 {
            ','
        } else {
            character
        });
    }
    Some(format!("{trim} [{operands}] | {ADD_MARKUP} }}}}{rest}"))
}

/// minijinja's `~` writes a float in full, where Python may use an exponent. So each variable that
/// is an operand goes through `string` first.
fn with_python_concatenation(source: &str) -> String {
    let code = code_only(source);
    let mut ends = Vec::new();
    for (tilde, _) in code.match_indices('~') {
        let (left, right) = (code[..tilde].trim_end(), code[tilde + 1..].trim_start());
        // Beside any other operator, a variable is only a part of the operand.
        let before = left.trim_end_matches(is_variable);
        if before.len() < left.len()
            && !source[..left.len()].ends_with(['"', '\''])
            && before.trim_end().ends_with(['(', '=', ',', '{'])
        {
            ends.push(left.len());
        }
        let after = right.trim_start_matches(is_variable);
        let variable = &right[..right.len() - after.len()];
        let is_balanced = variable.matches('[').count() == variable.matches(']').count();
        if variable.contains(|character| character != '_')
            && is_balanced
            && after.trim_start().starts_with(['~', ')', ',', '}'])
        {
            ends.push(code.len() - after.len());
        }
    }
    let (mut rewritten, mut copied) = (String::new(), 0);
    for end in ends {
        rewritten.extend([&source[copied..end], "|string"]);
        copied = end;
    }
    rewritten + &source[copied..]
}

fn is_variable(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.[]".contains(character)
}

/// `source` at its own length, with only the code inside tags left to read. A tag's delimiters become
/// braces, a string becomes underscores, and all else becomes spaces.
fn code_only(source: &str) -> String {
    let (mut code, mut rest) = (String::with_capacity(source.len()), source);
    let mut closer = None;
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        let (stand_in, length) = match (closer, first) {
            (None, _) if rest.starts_with("{#") => (' ', through("#}")),
            (None, _) if rest.starts_with("{{") || rest.starts_with("{%") => {
                closer = Some(if rest.starts_with("{{") { "}}" } else { "%}" });
                let statement = rest[2..].trim_start_matches(['-', '+']).trim_start();
                match closer == Some("%}") && statement.starts_with("raw") {
                    true => (' ', through("endraw")),
                    false => ('{', 2 + usize::from(rest[2..].starts_with(['-', '+']))),
                }
            }
            (Some(end), _) if rest.strip_prefix('-').unwrap_or(rest).starts_with(end) => {
                closer = None;
                ('}', through(end))
            }
            (Some(_), '"' | '\'') => ('_', string_length(rest, first)),
            (Some(_), ..='\x7f') => (first, 1),
            _ => (' ', first.len_utf8()),
        };
        code.extend(std::iter::repeat_n(stand_in, length));
        rest = &rest[length..];
    }
    code
}

/// The length of the string literal that `code` starts with.
fn string_length(code: &str, quote: char) -> usize {
    let mut is_escaped = false;
    let closing = code[1..].find(|character| {
        let closes = character == quote && !is_escaped;
        is_escaped = !is_escaped && character == '\\';
        closes
    });
    closing.map_or(code.len(), |at| at + 2)
}
