//! MiniMax M3's arguments: an element named after each key, objects as nested elements, and arrays
//! as `<item>` elements.

use toolsift_sdk::grammar::{Arguments, Elements, Markers, Opening, Reading};
use toolsift_sdk::json::{MAX_DEPTH, Members};
use toolsift_sdk::pattern::Patterns;
use toolsift_sdk::untyped::Surroundings;
use toolsift_sdk::wit::{ArgumentStyle, Frame, MemberStyle};
use toolsift_sdk::{Failure, Reader, Step, Types};

const ANY_TAG: Patterns = &["]<]minimax[>[<"];
const CLOSE: Patterns = &["]<]minimax[>[</{key}>"];
/// The model sometimes falls back on M2's parameters.
const OPEN: Patterns = &[
    "]<]minimax[>[<parameter name=\"{key}\">",
    "]<]minimax[>[<{key}>",
];
const M2_ELEMENT: &str = "parameter";
const CALL_ELEMENTS: [&str; 2] = ["invoke", "tool_call"];

pub struct NestedElements;

/// The arguments object, or an array or object inside it, that is being read.
#[derive(Default)]
struct Container {
    /// The name in its closing tag.
    element: String,
    members: Members,
    is_array: bool,
}

/// The key of the element that opens next, and the name in its closing tag.
async fn open_element(reader: &Reader) -> Result<(String, String), Failure> {
    let start = reader.position();
    let tag = reader.tag(OPEN).await?;
    if tag.name.starts_with('/') || tag.name.starts_with("invoke name=") {
        reader.rewind(start);
        return Err(Failure::Mismatch);
    }
    let element = if tag.index == 0 {
        M2_ELEMENT
    } else {
        &tag.name
    }
    .to_owned();
    Ok((tag.name, element))
}

/// Reads the closing tag of `element`. That of an element `around` it closes it too, and is left.
async fn close_element(
    reader: &Reader,
    element: &str,
    around: &[Container],
) -> Result<(), Failure> {
    let closed = reader.peek_tag(CLOSE).await?.name;
    if closed == element {
        return reader.skip_tag(CLOSE).await.map(drop);
    }
    let mut outer = around
        .iter()
        .map(|container| &*container.element)
        .chain(CALL_ELEMENTS);
    if !outer.any(|outer| outer == closed) {
        return Err(reader.expected("the closing tag of the open element"));
    }
    reader.mended_markup("closed an element at its parent's closing tag");
    Ok(())
}

/// Whether the element just opened is an array or an object, and then whether it is an array.
async fn container_kind(reader: &Reader, types: Types) -> Option<bool> {
    let start = reader.position();
    let first_key = open_element(reader).await;
    reader.rewind(start);
    let (may_be_array, may_be_object) = (types.allows(Types::ARRAY), types.allows(Types::OBJECT));
    match first_key {
        Ok((key, _)) => Some(key == "item" && (may_be_array || !may_be_object)),
        // Only the schema tells an empty container from an empty string.
        Err(_) if types.allows(Types::STRING) || !(may_be_array || may_be_object) => None,
        Err(_) => reader.sees(CLOSE).await.ok().map(|_| may_be_array),
    }
}

async fn read_elements(reader: &Reader, call_close: &[&'static str]) -> Result<(), Failure> {
    let mut container = Container::default();
    let (mut around, mut path) = (Vec::new(), Vec::new());
    loop {
        container.members.end_value(reader);
        let (key, element) = match open_element(reader).await {
            Ok(opened) => opened,
            Err(failure) if around.is_empty() => {
                return Elements::end(reader, call_close, failure).await;
            }
            Err(_) => {
                close_element(reader, &container.element, &around).await?;
                reader.write(if container.is_array { "]" } else { "}" });
                container = around.pop().unwrap_or_default();
                path.pop();
                continue;
            }
        };
        if element != key {
            reader.mended("read M2's parameter tags");
        }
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
        let kind = container_kind(reader, types).await;
        if kind.is_some() && types != Types::UNKNOWN && !types.allows(Types::ARRAY | Types::OBJECT)
        {
            return Err(reader.expected("the text of a value"));
        }
        let is_no_object = kind == Some(false) && !types.allows(Types::OBJECT);
        if is_no_object
            && reader
                .peek_tag(OPEN)
                .await
                .is_ok_and(|next| container.members.awaits(reader, &next.name))
        {
            reader.mended_markup("closed an empty array at the next argument");
            reader.write("[]");
            path.pop();
            continue;
        }
        let Some(is_array) = kind else {
            let value = Surroundings {
                close: CLOSE,
                next: ANY_TAG,
                open: OPEN,
                given: Some(&container.members),
                leaves_close: true,
                ..Surroundings::default()
            };
            let start = reader.position();
            value.read(reader, types).await?;
            path.pop();
            // A tag at the end of the text may be its closer, without the token before it.
            let ends_with_tag = reader.position() > start && reader.previous_byte() == b'>';
            if ends_with_tag
                && reader
                    .peek_tag(CLOSE)
                    .await
                    .is_ok_and(|tag| tag.name != element)
            {
                return Err(reader.expected("the closing tag of the open element"));
            }
            // Otherwise the next argument has ended it.
            if reader.sees(CLOSE).await.is_ok() {
                around.push(container);
                let closed = close_element(reader, &element, &around).await;
                container = around.pop().unwrap_or_default();
                closed?;
                reader.settle();
            }
            continue;
        };
        if around.len() + 1 == MAX_DEPTH {
            return Err(reader.expected("a value nested at most 200 deep"));
        }
        reader.write(if is_array { "[" } else { "{" });
        let inner = Container {
            element,
            is_array,
            ..Container::default()
        };
        around.push(std::mem::replace(&mut container, inner));
    }
}

impl Arguments for NestedElements {
    fn opening(&self) -> Opening {
        Opening::Whole(ANY_TAG)
    }

    fn markers(&self) -> Markers {
        Markers {
            inner: [OPEN, CLOSE].concat(),
            ..Markers::new(ANY_TAG, &[])
        }
    }

    fn read<'a>(&'a self, reader: &'a Reader, call_close: &'a [&'static str]) -> Reading<'a> {
        Box::pin(read_elements(reader, call_close))
    }

    fn framing(&self) -> (&'static str, ArgumentStyle, &'static str) {
        let value = Frame {
            open: OPEN[1].into(),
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
