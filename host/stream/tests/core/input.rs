//! Names, tools, vocabularies, and how tokens become a guest's input.

use std::sync::Arc;

use toolsift_stream::{Error, FinishReason, Options, Stream, Token, Vocabulary, read_tools};

use crate::scripted::Scripted;

const END_OF_TURN: u32 = 6;
const TOKENS: [(&[u8], bool); 7] = [
    (b"<m>", true),
    (b"<other>", true),
    (b"<", false),
    (b"m>", false),
    (b"a\xE2\x82", false),
    (b"\xAC", false),
    (b"<end>", true),
];

fn vocabulary() -> Vocabulary {
    let tokens = (0..)
        .zip(TOKENS)
        .map(|(id, (bytes, added))| Token { id, bytes, added });
    Vocabulary::from_tokens(tokens)
}

fn open(guest: &Scripted) -> Stream {
    guest.open(&Options {
        vocabulary: Some(Arc::new(vocabulary().with_end_of_turn([END_OF_TURN]))),
        ..Options::default()
    })
}

fn calls_for(ids: &[u32]) -> Vec<String> {
    let guest = Scripted::new([]);
    let mut stream = open(&guest);
    for &id in ids {
        assert_eq!(stream.push_token(id).unwrap().len(), 0);
    }
    assert_eq!(stream.finish(FinishReason::Stop).unwrap().len(), 0);
    guest.calls()
}

#[test]
fn only_the_selected_id_is_a_marker() {
    assert_eq!(calls_for(&[0, 1, 2, 3]), ["#0", "<other>", "<", "m>", ""]);
}

#[test]
fn a_split_character_comes_out_whole_and_a_broken_one_is_replaced() {
    assert_eq!(calls_for(&[4, 5]), ["a", "€", ""]);
    assert_eq!(calls_for(&[4, 0, 5, 4, 2, 4]).concat(), "a�#0�a�<a�");
}

#[test]
fn end_of_turn_tokens_are_dropped_only_where_they_end_the_input() {
    let ids = [2, END_OF_TURN, END_OF_TURN, 3, END_OF_TURN, END_OF_TURN];
    assert_eq!(calls_for(&ids).concat(), "<<end><end>m>");

    let guest = Scripted::new([]);
    let mut stream = open(&guest);
    assert!(stream.push_tokens(&ids).is_ok() && stream.push_text("").is_ok());
    assert_eq!(guest.calls(), ["<<end><end>m>"]);
    assert!(stream.push_text("text").is_ok());
    assert_eq!(guest.calls()[1], "<end><end>text");
}

#[cfg(feature = "tokenizer")]
#[test]
fn a_models_settings_name_its_end_of_turn_tokens() {
    for (json, ids) in [
        (r#"{"eos_token": "<end>"}"#, &[6][..]),
        (
            r#"{"eos_token": {"content": "<end>"}, "eos_token_id": 1}"#,
            &[1, 6],
        ),
        (r#"{"eos_token": null, "eos_token_id": [6, 2, 99]}"#, &[6]),
        ("{}", &[]),
    ] {
        let vocabulary = vocabulary()
            .with_end_of_turn_from_json(json.as_bytes())
            .unwrap();
        let named: Vec<_> = (0..7).filter(|&id| vocabulary.ends_turn(id)).collect();
        assert_eq!(named, ids, "{json}");
    }
    assert!(vocabulary().with_end_of_turn_from_json(b"{").is_err());
}

#[test]
fn an_unknown_id_is_placed_and_the_stream_goes_on() {
    let guest = Scripted::new([]);
    let mut stream = open(&guest);
    assert!(stream.push_token(2).is_ok());
    assert!(matches!(
        stream.push_tokens(&[0, 99]),
        Err(Error::UnknownToken {
            id: 99,
            index: 2,
            size: 7
        })
    ));
    assert!(stream.push_token(3).is_ok());
    assert_eq!(guest.calls(), ["<", "m>"]);
}

#[test]
fn a_huge_push_is_sliced_between_characters_and_markers() {
    let guest = Scripted::new([]);
    assert!(open(&guest).push_tokens(&[4, 5, 0].repeat(20_000)).is_ok());
    assert!(guest.calls().iter().all(|call| call.len() < 17_000));
    assert!(guest.calls().concat() == "a€#0".repeat(20_000));
}

#[test]
fn a_name_is_found_by_alias_in_any_case_or_the_nearest_is_suggested() {
    let catalog = Scripted::new([]).catalog();
    assert_eq!(
        catalog.find("Rehearsed").unwrap().dialect().name,
        "scripted"
    );
    assert_eq!(
        catalog.find("scriptd").unwrap_err().to_string(),
        "unknown parser \"scriptd\"; the nearest is `scripted`"
    );
}

#[test]
fn tools_are_read_from_a_list_or_a_request_with_their_schemas_unchanged() {
    for json in [
        r#"[{"type": "function", "function": {"name": "f", "parameters": {"const": 1.10}}}]"#,
        r#"{"messages": [], "tools": [{"name": "f", "input_schema": {"const": 1.10}}]}"#,
    ] {
        let tools = read_tools(json).unwrap().unwrap();
        assert_eq!(
            (&*tools[0].name, &*tools[0].parameters),
            ("f", r#"{"const": 1.10}"#)
        );
    }
    assert_eq!(read_tools(r#"{"messages": []}"#).unwrap(), None);
    for (json, cause) in [
        ("{}", "neither `tools`"),
        ("[{}]", "no `name`"),
        (r#"[{"name": "f", "parameters": 1}]"#, "not a JSON Schema"),
    ] {
        let error = read_tools(json).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("line 1"), "{error}");
    }
}

#[cfg(feature = "tokenizer")]
#[test]
fn byte_level_and_sentencepiece_tokens_decode_to_their_bytes() {
    use serde_json::json;

    let read = |vocab, decoder| {
        let added = json!([{"id": 2, "content": "<a▁b>"}]);
        let file = json!({"added_tokens": added, "decoder": decoder, "model": {"vocab": vocab}});
        Vocabulary::from_tokenizer_json(file.to_string().as_bytes())
    };
    let steps = json!([
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]);
    for vocabulary in [
        read(
            json!({"Ġa": 0, "Ń": 1}),
            json!({"type": "ByteLevel", "trim_offsets": true}),
        ),
        read(
            json!({"▁a": 0, "<0xAD>": 1}),
            json!({"type": "Sequence", "decoders": steps}),
        ),
        read(
            json!([["▁a", 0], ["<0xAD>", -1.5]]),
            json!({"type": "Sequence", "decoders": steps}),
        ),
    ] {
        let vocabulary = vocabulary.unwrap();
        assert_eq!(
            [
                vocabulary.bytes(0),
                vocabulary.bytes(1),
                vocabulary.bytes(3)
            ],
            [Some(&b" a"[..]), Some(b"\xAD"), None]
        );
        assert_eq!(
            vocabulary.added_tokens().collect::<Vec<_>>(),
            [(2, "<a▁b>")]
        );
    }
    assert!(read(json!({"a": 0}), json!({"type": "WordPiece"})).is_err());
}
