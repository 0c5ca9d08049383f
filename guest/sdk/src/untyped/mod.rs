//! Values that are written without quotes or escapes, and typed by the tool's schema.

mod ending;
mod surroundings;
mod value;

pub use surroundings::Surroundings;
pub use value::Value;

/// XML's named entities, and the numbered ones that escaping functions write for quotes.
pub const ENTITIES: &[(&str, &str)] = &[
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("&quot;", "\""),
    ("&apos;", "'"),
    ("&#34;", "\""),
    ("&#39;", "'"),
    ("&#x27;", "'"),
    ("&amp;", "&"),
];

/// `text` with the [`ENTITIES`] decoded.
pub fn decode_entities(text: String) -> String {
    ENTITIES.iter().fold(text, |text, (entity, meaning)| {
        text.replace(entity, meaning)
    })
}
