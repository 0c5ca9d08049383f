//! No grammar forbids a valid value. Set `SCHEMA_SEEDS` to try more schemas.

use fastrand::Rng;
use serde_json::{Value, json};
use toolsift_schema::{Constraint, Fit};
use toolsift_template::dumps;

use crate::engines::*;
use crate::generate::{Generator, orderings};
use crate::support::END;

const TRIES: usize = 40;
const MAX_ORDERINGS: usize = 100;

fn seeds() -> u64 {
    std::env::var("SCHEMA_SEEDS").map_or(300, |count| count.parse().unwrap())
}

/// A schema, and distinct values that are valid under it.
fn example(seed: u64) -> (Value, Vec<Value>) {
    let mut generator = Generator(Rng::with_seed(seed));
    let document = generator.document();
    let (schemas, mut values) = (read(&document), Vec::new());
    for _ in 0..TRIES {
        let value = generator.value(&document, &document, 4);
        if is_valid(&schemas, &value) && !values.contains(&value) {
            values.push(value);
        }
    }
    (document, values)
}

/// Checks each value, and gives their number. A grammar may choose the order of members, but it
/// has to go on from any order, and from any place in the text.
fn check(
    bench: &Bench,
    constraint: &Constraint,
    values: &[Value],
    write: impl Fn(&Value) -> String,
    context: &str,
) -> usize {
    let loaded = bench.load(constraint);
    let mut texts = Vec::new();
    for value in values {
        let whole = constraint.after(&write(value));
        assert!(whole.is_some(), "{context}\ncannot follow {value}");
        if let Some(orderings) = orderings(value, MAX_ORDERINGS) {
            let text = orderings
                .iter()
                .map(&write)
                .find(|text| loaded.accepts(text));
            let verdicts = || loaded.verdicts(&write(value));
            texts.push(
                text.unwrap_or_else(|| panic!("{context}\nforbids {value}: {:?}", verdicts())),
            );
        }
    }
    if let Some(text) = texts.iter().max_by_key(|text| text.len()) {
        let mut random = Rng::with_seed(context.len() as u64);
        let (written, rest) = text.split_at(text.floor_char_boundary(random.usize(..text.len())));
        if [bench.tokens(written), bench.tokens(rest)].concat() == bench.tokens(text) {
            let verdicts = bench
                .load(&constraint.after(written).unwrap())
                .verdicts(rest);
            assert!(
                !verdicts.contains(&false),
                "{context}\n{written:?} then {rest:?}: {verdicts:?}"
            );
        }
    }
    texts.len()
}

#[test]
fn an_answer_may_be_any_valid_value() {
    let (bench, mut checked) = (Bench::hermes(), 0);
    for seed in 0..seeds() {
        let (document, values) = example(seed);
        let write: fn(&Value) -> String = match seed % 3 {
            0 => dumps,
            1 => Value::to_string,
            _ => |value| format!("{value:#}"),
        };
        let context = format!("seed {seed}: {document}");
        checked += check(&bench, &bench.answers(&document), &values, write, &context);
    }
    println!("{checked} valid values of {} schemas", seeds());
    assert!(checked as u64 > 4 * seeds(), "{checked}");
}

#[test]
fn a_call_may_have_any_valid_arguments_in_each_kind_of_format() {
    let benches = [
        ("hermes", &["<tool_call>", "</tool_call>"][..]),
        ("qwen3_coder", &[]),
        (
            "qwen3_coder",
            &["<tool_call>", "</tool_call>", "</parameter>"],
        ),
        (
            "glm47",
            &["<arg_key>", "</arg_key>", "<arg_value>", "</arg_value>"],
        ),
        ("deepseek_v32", &["｜DSML｜"]),
        ("minimax_m2", &[]),
        ("pythonic", &[]),
    ]
    .map(|(parser, markers)| (parser, Bench::new(parser, markers)));
    let mut checked = 0;
    for (seed, (parser, bench)) in (0..2 * seeds()).zip(benches.iter().cycle()) {
        let (mut parameters, mut values) = example(seed);
        // Such a key cannot be told from the markup around it.
        let is_writable =
            |value: &Value| value.is_object() && !value.to_string().contains("é \\\"q");
        if values.iter().any(is_writable) {
            values.retain(is_writable);
            // Without this, only listed arguments are allowed.
            parameters["additionalProperties"] = true.into();
        } else {
            values = values
                .into_iter()
                .map(|value| json!({"v": value}))
                .collect();
            let reference = json!({"$ref": "#/$defs/top"});
            parameters = json!({"properties": {"v": reference}, "$defs": parameters["$defs"]});
        }
        let context = format!("seed {seed}, {parser}: {parameters}");
        let constraint = bench.calls(&parameters, Fit::Schema);
        checked += check(
            bench,
            &constraint,
            &values,
            |value| bench.call(value),
            &context,
        );
    }
    println!("{checked} valid calls of {} schemas", 2 * seeds());
    assert!(checked as u64 > 6 * seeds(), "{checked}");
}

#[test]
fn where_the_grammar_suffices_all_that_it_allows_is_valid() {
    let (bench, mut random, mut checked) = (Bench::hermes(), Rng::with_seed(1), 0);
    for seed in 0..4 * seeds() {
        let (document, values) = example(seed);
        let schemas = read(&document);
        let schema = schemas.answer().unwrap();
        if values.is_empty() || !schema.grammar_suffices() {
            continue;
        }
        let loaded = bench.load(&bench.answers(&document));
        for _ in 0..10 {
            let (mut masks, mut text) = (loaded.masks.clone(), Vec::new());
            while text.len() < 300 && !allows(&mut masks, END) {
                let mask = masks.allowed().unwrap();
                let is_allowed = |byte: &u8| mask[usize::from(*byte) / 32] >> (byte % 32) & 1 == 1;
                let mut allowed: Vec<u8> = (0..=255).filter(is_allowed).collect();
                if allowed.contains(&b'"') && random.bool() {
                    allowed = vec![b'"'];
                }
                text.push(random.choice(allowed).unwrap());
                masks.accept(text[text.len() - 1].into()).unwrap();
            }
            let text = String::from_utf8_lossy(&text);
            // Other texts were cut off, or have an exponent that no float can hold.
            if serde_json::from_str::<Value>(&text).is_ok() {
                assert_eq!(
                    schema.validate(&text),
                    Ok(()),
                    "seed {seed}: {document}\n{text}"
                );
                checked += 1;
            }
        }
    }
    assert!(checked > seeds() / 2, "{checked}");
}
