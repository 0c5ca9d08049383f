//! A schema's range of integers, as a GBNF expression.

use serde_json::Value;

/// The largest integer that a model is let to write.
const LARGEST: i128 = 10_i128.pow(19) - 1;

/// Matches the integers that the schema's bounds admit. There is none if it has no bounds, or
/// if they admit nothing.
pub(super) fn within_bounds(schema: &Value) -> Option<String> {
    let bound = |keyword: &str| Some(schema[keyword].as_f64()?.clamp(-1e20, 1e20));
    let lows = [
        bound("minimum").map(|low| low.ceil() as i128),
        bound("exclusiveMinimum").map(|low| low.floor() as i128 + 1),
    ];
    let highs = [
        bound("maximum").map(|high| high.floor() as i128),
        bound("exclusiveMaximum").map(|high| high.ceil() as i128 - 1),
    ];
    if lows.iter().chain(&highs).all(Option::is_none) {
        return None;
    }
    let low = lows.into_iter().flatten().fold(-LARGEST, i128::max);
    let high = highs.into_iter().flatten().fold(LARGEST, i128::min);
    let mut options = runs("-", (-high).max(1), -low);
    options.extend(runs("", low.max(0), high));
    (!options.is_empty()).then(|| options.join(" | "))
}

/// Covers `low..=high` with runs such as 1200 to 1799: fixed digits, a range for one, then any.
fn runs(sign: &str, mut low: i128, high: i128) -> Vec<String> {
    let mut runs = Vec::new();
    while low <= high {
        let fits = |free: &u32| {
            let size = 10_i128.pow(*free);
            low > 0 && low % size == 0 && low + size - 1 <= high
        };
        let free = (1..).take_while(fits).last().unwrap_or(0);
        let size = 10_i128.pow(free);
        let (fixed, first) = (low / size / 10, low / size % 10);
        let count = ((high - low + 1) / size).min(10 - first);
        let (fixed, last) = (fixed.to_string(), first + count - 1);
        let mut run = format!(
            "\"{sign}{}\" [{first}-{last}]",
            fixed.trim_start_matches('0')
        );
        if free > 0 {
            run += &format!(" [0-9]{{{free}}}");
        }
        runs.push(run);
        low += count * size;
    }
    runs
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_range_is_covered_exactly() {
        let schema = json!({"exclusiveMinimum": -3, "maximum": 1203.5});
        let expected = [
            r#""-" [1-2]"#,
            r#""" [0-9]"#,
            r#""" [1-9] [0-9]{1}"#,
            r#""" [1-9] [0-9]{2}"#,
            r#""1" [0-1] [0-9]{2}"#,
            r#""120" [0-3]"#,
        ];
        assert_eq!(within_bounds(&schema), Some(expected.join(" | ")));
        let schema = json!({"minimum": -25, "exclusiveMaximum": -17});
        assert_eq!(
            within_bounds(&schema).unwrap(),
            r#""-1" [8-9] | "-2" [0-5]"#
        );
        assert_eq!(within_bounds(&json!({"minimum": 2, "maximum": 1})), None);
    }
}
