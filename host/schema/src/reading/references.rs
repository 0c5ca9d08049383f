//! Follows each `$ref` as the validator does, by pointer, anchor or `$id`.

use std::collections::{HashMap, HashSet};
use std::error::Error;

use jsonschema::{Draft, Registry, Retrieve, Uri};
use serde_json::Value;

/// The schema that each `$ref` leads to, by the address of the schema that has it. One that leads
/// nowhere, or to another document, is left out.
pub(crate) type Targets<'a> = HashMap<*const Value, &'a Value>;

const DEFAULT_BASE: &str = "json-schema:///";

/// Stands in for other documents, so that a reference to one does not spoil the rest.
struct Unfetched;

impl Retrieve for Unfetched {
    fn retrieve(&self, _: &Uri<String>) -> Result<Value, Box<dyn Error + Send + Sync>> {
        Ok(true.into())
    }
}

pub(crate) fn targets(document: &Value, draft: Draft) -> Targets<'_> {
    let addresses = addresses(document, draft).unwrap_or_default();
    // The resolver's results borrow from its registry. The same addresses lie in the document.
    let (mut values, mut unvisited) = (HashMap::new(), vec![document]);
    while let Some(value) = unvisited.pop() {
        values.insert(&raw const *value, value);
        match value {
            Value::Object(members) => unvisited.extend(members.values()),
            Value::Array(items) => unvisited.extend(items),
            _ => {}
        }
    }
    let borrowed = |(from, to)| Some((from, *values.get(&to)?));
    addresses.into_iter().filter_map(borrowed).collect()
}

fn addresses(document: &Value, draft: Draft) -> Option<Vec<(*const Value, *const Value)>> {
    let builder = Registry::new().add(DEFAULT_BASE, draft.create_resource_ref(document));
    let builder = builder.ok()?.draft(draft).retriever(Unfetched);
    let registry = builder.prepare().ok()?;
    let resolver = registry.resolver(jsonschema::uri::from_str(DEFAULT_BASE).ok()?);
    let root = resolver.in_subresource(draft.create_resource_ref(document));

    let (mut addresses, mut seen) = (Vec::new(), HashSet::new());
    let mut unvisited = vec![(document, root.ok()?)];
    while let Some((schema, resolver)) = unvisited.pop() {
        if !seen.insert(&raw const *schema) {
            continue;
        }
        if let Some(Ok(found)) = schema["$ref"].as_str().map(|uri| resolver.lookup(uri)) {
            let (target, resolver, _) = found.into_inner();
            addresses.push((&raw const *schema, &raw const *target));
            unvisited.push((target, resolver));
        }
        for inner in draft.subresources_of(schema) {
            let resolver = resolver.in_subresource(draft.create_resource_ref(inner));
            unvisited.extend(resolver.map(|resolver| (inner, resolver)));
        }
    }
    Some(addresses)
}
