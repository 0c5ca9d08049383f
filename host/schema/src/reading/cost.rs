//! Estimates the work of reading, so that it stays in proportion to the schema's size.

use serde_json::Value;

use super::alternatives::{Demand, entries, list};
use super::scalars::values;

/// The steps that it takes to read one alternative.
pub(super) fn of(demands: &[Demand]) -> usize {
    let members = |keyword: &str| values(demands, keyword).flat_map(entries).count();
    let items = |keyword: &str| values(demands, keyword).flat_map(list).count();
    let parts = members("properties") + items("required") + items("prefixItems") + items("items");
    let patterns = members("patternProperties");
    // Each part is looked up in each demand, and tried against each pattern.
    let look_ups = (parts + patterns + demands.len()).saturating_mul(demands.len() + patterns);
    let copied: usize = demands.iter().map(copied_bytes).sum();
    1 + parts + look_ups / 8 + copied / 16
}

/// Roughly how many bytes of a demand end up in its branches.
fn copied_bytes(demand: &Demand) -> usize {
    match demand {
        Demand::Keywords(schema) => {
            let maps = [&schema["properties"], &schema["patternProperties"]];
            let keys = maps.into_iter().flat_map(entries).map(|(key, _)| key.len());
            let data = ["enum", "const", "pattern", "format", "required"];
            let data = data.into_iter().filter_map(|keyword| schema.get(keyword));
            keys.chain(data.map(bytes)).sum()
        }
        Demand::NotAmong(values) => values.iter().map(bytes).sum(),
        Demand::Has(key, _) | Demand::Lacks(key) => key.len(),
        Demand::NotOfType(_) => 0,
    }
}

fn bytes(value: &Value) -> usize {
    4 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(bytes).sum(),
        Value::Object(members) => (members.iter())
            .map(|(key, member)| key.len() + bytes(member))
            .sum(),
        _ => 0,
    }
}
