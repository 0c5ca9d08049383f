//! The rule for the numbers that a schema allows, which compares them to its bounds digit by digit.

use serde_json::{Number, json};

use crate::branch::{Bound, Count, Numbers};
use crate::grammar::{EMPTY, Grammar, NOTHING, Rule, RuleId};

/// A bound with more digits is left to validation.
const MAX_BOUND_DIGITS: usize = 40;

/// So is a `multipleOf` that takes more states, or more fractions between two integers.
const MAX_DIVISOR: u32 = 1000;
const MAX_FRACTIONS: u64 = 100;

/// A lexeme for the numbers.
pub(super) fn rule(grammar: &mut Grammar, numbers: &Numbers) -> RuleId {
    let [low, high] =
        [&numbers.low, &numbers.high].map(|bound| bound.as_ref().and_then(Limit::new));
    let (low, high) = (low.as_ref(), high.as_ref());
    let mut digits = Digits::new(grammar, numbers);
    let positive = match high {
        Some(high) if high.is_negative => NOTHING,
        _ => digits.magnitudes(low.filter(|low| !low.is_negative), high),
    };
    let negative = match low {
        Some(low) if !low.is_negative => NOTHING,
        _ => digits.magnitudes(
            high.filter(|high| high.is_negative || high.size.is_zero()),
            low,
        ),
    };
    let divisor = digits.divisor;
    let minus = grammar.text("-");
    let negative = grammar.sequence([minus, negative]);
    let allowed = grammar.choice([positive, negative]);
    let excluded = numbers
        .excluded
        .iter()
        .map(|one| grammar.text(&one.to_string()));
    let excluded: Vec<RuleId> = excluded.collect();
    let excluded = grammar.choice(excluded);
    let allowed = grammar.except(allowed, excluded);
    let lexeme = grammar.lexeme(allowed);
    match divisor {
        Some(divisor) if excluded == NOTHING => {
            let lark = grammar.add(Rule::Lark(multiples_in_lark(numbers, divisor)));
            grammar.either(lark, lexeme)
        }
        _ => lexeme,
    }
}

/// No regular expression of a fair size tells multiples, but llguidance's own JSON rules do.
fn multiples_in_lark(numbers: &Numbers, divisor: u32) -> String {
    let mut schema = json!({"type": "integer", "multipleOf": divisor});
    let ends = [
        (&numbers.low, "minimum", "exclusiveMinimum"),
        (&numbers.high, "maximum", "exclusiveMaximum"),
    ];
    for (bound, inclusive, exclusive) in ends {
        // It takes bounds as floats, so it would round a large one.
        let is_small = |bound: &&Bound| bound.value.as_f64().is_some_and(|size| size.abs() < 1e15);
        if let Some(bound) = bound.as_ref().filter(is_small) {
            let keyword = if bound.is_exclusive {
                exclusive
            } else {
                inclusive
            };
            schema[keyword] = bound.value.clone().into();
        }
    }
    schema["x-guidance"] = json!({"whitespace_flexible": false});
    format!("%json {schema}")
}

/// The digits of a number's size.
struct Decimal {
    whole: String,
    /// Without trailing zeros.
    fraction: String,
}

impl Decimal {
    fn new(number: &Number) -> Option<Self> {
        // A float is displayed in full, with no exponent.
        let text = match number.is_f64() {
            true => number.as_f64()?.to_string(),
            false => number.to_string(),
        };
        let digits = text.trim_start_matches('-');
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        (digits.len() <= MAX_BOUND_DIGITS).then(|| Self {
            whole: whole.into(),
            fraction: fraction.into(),
        })
    }

    fn is_zero(&self) -> bool {
        self.whole == "0" && self.fraction.is_empty()
    }
}

struct Limit {
    size: Decimal,
    is_negative: bool,
    is_exclusive: bool,
}

impl Limit {
    fn new(bound: &Bound) -> Option<Self> {
        Some(Self {
            size: Decimal::new(&bound.value)?,
            is_negative: bound.value.as_f64()? < 0.0,
            is_exclusive: bound.is_exclusive,
        })
    }
}

/// Makes rules for numbers without their signs.
struct Digits<'a> {
    grammar: &'a mut Grammar,
    /// All that the type and `multipleOf` allow.
    syntax: RuleId,
    allows_exponent: bool,
    /// What `syntax` is the multiples of, if that is a whole number above one.
    divisor: Option<u32>,
}

impl<'a> Digits<'a> {
    fn new(grammar: &'a mut Grammar, numbers: &Numbers) -> Self {
        let step = numbers.multiple_of.as_ref().and_then(Decimal::new);
        let whole_step = step.as_ref().filter(|step| step.fraction.is_empty());
        let divisor = whole_step.and_then(|step| step.whole.parse().ok());
        let mut digits = Self {
            grammar,
            syntax: NOTHING,
            allows_exponent: !numbers.are_integers && step.is_none(),
            divisor: divisor.filter(|divisor| (2..=MAX_DIVISOR).contains(divisor)),
        };
        let fraction = match &step {
            _ if numbers.are_integers || whole_step.is_some() => EMPTY,
            Some(step) => digits.fractions_of(step),
            None => digits.any_fraction(),
        };
        let options = [digits.grammar.text("0"), digits.longer_than(0)];
        let whole = digits.grammar.choice(options);
        digits.syntax = digits.grammar.sequence([whole, fraction]);
        digits
    }

    fn run(&mut self, count: Count) -> RuleId {
        let digit = self.grammar.class([('0', '9')]);
        self.grammar.repeat(digit, count)
    }

    /// Whole numbers of more than `length` digits.
    fn longer_than(&mut self, length: usize) -> RuleId {
        let parts = [
            self.grammar.class([('1', '9')]),
            self.run(Count::at_least(length as u64)),
        ];
        self.grammar.sequence(parts)
    }

    fn point_and(&mut self, digits: RuleId) -> RuleId {
        let point = self.grammar.text(".");
        self.grammar.sequence([point, digits])
    }

    fn any_fraction(&mut self) -> RuleId {
        let digits = self.run(Count::at_least(1));
        let fraction = self.point_and(digits);
        self.grammar.optional(fraction)
    }

    /// What a multiple of `step` may have after its whole part.
    fn fractions_of(&mut self, step: &Decimal) -> RuleId {
        let places = step.fraction.len();
        let unit = 10_u64
            .checked_pow(places as u32)
            .zip(step.fraction.parse::<u64>().ok());
        let divides_one =
            |&(one, step): &(u64, u64)| one % step == 0 && one / step <= MAX_FRACTIONS;
        let digits = match unit.filter(divides_one) {
            Some((one, step)) => {
                let text = |value: u64| format!("{value:0places$}");
                let texts = (0..one / step).map(|index| text(index * step));
                let shortest = |text: String| {
                    let length = text.trim_end_matches('0').len().max(1);
                    self.grammar.text(&text[..length])
                };
                let options: Vec<RuleId> = texts.map(shortest).collect();
                self.grammar.choice(options)
            }
            None => self.run(Count::between(1, places as u64)),
        };
        let zero = self.grammar.text("0");
        let zeros = self.grammar.repeat(zero, Count::between(0, places as u64));
        let digits = self.grammar.sequence([digits, zeros]);
        let fraction = self.point_and(digits);
        self.grammar.optional(fraction)
    }

    /// The sizes between two limits.
    fn magnitudes(&mut self, least: Option<&Limit>, most: Option<&Limit>) -> RuleId {
        let mut rule = self.syntax;
        if let Some(least) = least.filter(|least| least.is_exclusive || !least.size.is_zero()) {
            let enough = self.above(&least.size, !least.is_exclusive);
            rule = self.grammar.both(rule, enough);
        }
        if let Some(most) = most {
            let too_much = self.above(&most.size, most.is_exclusive);
            rule = self.grammar.except(rule, too_much);
        }
        if let Some(divisor) = self.divisor {
            let remainder = 0;
            let multiples = self.grammar.add(Rule::Multiple { divisor, remainder });
            rule = self.grammar.both(rule, multiples);
        }
        rule = self.grammar.pruned(rule);
        // An exponent is allowed only if it cannot take the number past a limit.
        if !self.allows_exponent || most.is_some() {
            return rule;
        }
        let signs = match least.is_none_or(|least| least.size.is_zero()) {
            true => vec![('+', '+'), ('-', '-')],
            false => vec![('+', '+')],
        };
        let sign = self.grammar.class(signs);
        let exponent = [
            self.grammar.class([('E', 'E'), ('e', 'e')]),
            self.grammar.optional(sign),
            self.run(Count::between(1, 3)),
        ];
        let exponent = self.grammar.sequence(exponent);
        let exponent = self.grammar.optional(exponent);
        self.grammar.sequence([rule, exponent])
    }

    /// The decimals that are greater than `bound`, or that are equal to it too.
    fn above(&mut self, bound: &Decimal, or_equal: bool) -> RuleId {
        let any_digits = self.run(Count::ANY);
        let any_fraction = self.any_fraction();
        // The rule grows from its end: first what may follow all the digits of the bound.
        let mut rule = any_digits;
        if !or_equal {
            let not_zero = self.grammar.class([('1', '9')]);
            rule = self.grammar.sequence([any_digits, not_zero, any_digits]);
        }
        for digit in bound.fraction.chars().rev() {
            rule = self.equal_or_greater(digit, rule, any_digits);
        }
        rule = match or_equal && bound.fraction.is_empty() {
            true => any_fraction,
            false => self.point_and(rule),
        };
        for (later, digit) in (0..).zip(bound.whole.chars().rev()) {
            let digits = self.run(Count::between(later, later));
            let free = self.grammar.sequence([digits, any_fraction]);
            rule = self.equal_or_greater(digit, rule, free);
        }
        let longer = self.longer_than(bound.whole.len());
        let longer = self.grammar.sequence([longer, any_fraction]);
        self.grammar.choice([rule, longer])
    }

    fn equal_or_greater(&mut self, digit: char, if_equal: RuleId, if_greater: RuleId) -> RuleId {
        let same = self.grammar.class([(digit, digit)]);
        let greater = Vec::from_iter((digit..='9').nth(1).map(|next| (next, '9')));
        let greater = self.grammar.class(greater);
        let options = [
            self.grammar.sequence([same, if_equal]),
            self.grammar.sequence([greater, if_greater]),
        ];
        self.grammar.choice(options)
    }
}
