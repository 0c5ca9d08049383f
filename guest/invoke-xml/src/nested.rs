//! MiniMax M3's arguments: an element named after each key, objects as nested elements, and arrays
//! as `<item>` elements.

use toolsift_sdk::grammar::{Arguments, Elements, Markers, Reading};
use toolsift_sdk::json::{MAX_DEPTH, Members};
use toolsift_sdk::pattern::Patterns;
use toolsift_sdk::untyped::Surroundings;
use toolsift_sdk::wit::{ArgumentStyle, Frame, MemberStyle};
use toolsift_sdk::{Failure, Reader, Step, Types};

const ANY_TAG: Patterns = &["]<]minimax[>[<"];
const CLOSE: Patterns = &["]<]minimax[>[</{key}>"];
const OPEN: Patterns = &["]<]minimax[>[<{key}>"];

pub struct NestedElements;

/// The arguments object, or an array or object inside it, that is being read.
#[derive(Default)]
struct Container {
    members: Members,
    is_array: bool,
}

/// The key of the element that opens next.
async fn open_element(reader: &Reader) -> Result<String, Failure> {
    let start = reader.position();
    let key = reader.tag(OPEN).await?.name;
    if key.starts_with('/') {
        reader.rewind(start);
        return Err(Failure::Mismatch);
    }
    Ok(key)
}

/// Whether the element just opened is an array or an object, and then whether it is an array.
async fn container_kind(reader: &Reader, types: Types) -> Option<bool> {
    let start = reader.position();
    let first_key = open_element(reader).await;
    reader.rewind(start);
    let (may_be_array, may_be_object) = (types.allows(Types::ARRAY), types.allows(Types::OBJECT));
    match first_key {
        Ok(key) => Some(key == "item" && (may_be_array || !may_be_object)),
        // Only the schema tells an empty container from an empty string.
        Err(_) if types.allows(Types::STRING) || !(may_be_array || may_be_object) => None,
        Err(_) => reader.peek_tag(CLOSE).await.ok().map(|_| may_be_array),
    }
}

async fn read_elements(reader: &Reader, call_close: &[&'static str]) -> Result<(), Failure> {
    let mut stack = vec![Container::default()];
    let mut path = Vec::new();
    while let Some(container) = stack.last_mut() {
        container.members.end_value(reader);
        let key = match open_element(reader).await {
            Ok(key) => key,
            Err(failure) if path.is_empty() => {
                return Elements::end(reader, call_close, failure).await;
            }
            Err(_) => {
                reader.tag(CLOSE).await?;
                reader.write(if container.is_array { "]" } else { "}" });
                stack.pop();
                path.pop();
                continue;
            }
        };
        if container.is_array {
            path.push(Step::Item(container.members.len()));
            container.members.item(reader);
        } else {
            path.push(Step::Key(key.clone()));
            container.members.key(reader, key);
        }
        let types = reader
            .tool()
            .map_or(Types::UNKNOWN, |tool| tool.types(&path));
        if let Some(is_array) = container_kind(reader, types).await {
            if stack.len() == MAX_DEPTH {
                return Err(Failure::Mismatch);
            }
            reader.write(if is_array { "[" } else { "{" });
            stack.push(Container {
                is_array,
                ..Container::default()
            });
        } else {
            Surroundings {
                close: CLOSE,
                next: ANY_TAG,
                ..Surroundings::default()
            }
            .read(reader, types)
            .await?;
            path.pop();
        }
    }
    Ok(())
}

impl Arguments for NestedElements {
    fn markers(&self) -> Markers {
        Markers::new(ANY_TAG, &[])
    }

    fn read<'a>(&'a self, reader: &'a Reader, call_close: &'a [&'static str]) -> Reading<'a> {
        Box::pin(read_elements(reader, call_close))
    }

    fn framing(&self) -> (&'static str, ArgumentStyle, &'static str) {
        let value = Frame {
            open: OPEN[0].into(),
            close: CLOSE[0].into(),
        };
        let style = MemberStyle {
            raw_string: Some(value.clone()),
            value,
            separator: String::new(),
            nested_json: false,
        };
        ("", ArgumentStyle::Members(style), "")
    }
}
