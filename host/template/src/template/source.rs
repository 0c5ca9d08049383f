//! Rewrites what jinja2 has and minijinja lacks into what both have.

/// The filter that stands in for `+` between strings of which some are marked safe.
pub(super) const ADD_MARKUP: &str = "__add_markup";

pub(super) fn portable(source: &str) -> String {
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let source: String = source
        .split_inclusive("{%")
        .map(without_generation_tag)
        .collect();
    source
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
