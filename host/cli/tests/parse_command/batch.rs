//! The JSON Lines protocol.

use serde_json::{Value, json};

use crate::{CALL, Conversation, TOKENIZER, file, path, run, toolsift};

#[test]
fn each_line_is_answered_before_the_next_is_read() {
    let mut process = Conversation::start(&["parse", "--jsonl", "--deltas"]);
    let answer = process.ask(
        "{\"id\": 7, \"chunks\": [\"Hi <th\", \"ere\"], \"finish\": \"length\", \"other\": 1}\n",
    );
    let expected = json!({
        "id": 7, "finish_reason": "length", "diagnostics": [],
        "message": {"role": "assistant", "content": "Hi <there"},
    });
    assert!(
        expected
            .as_object()
            .unwrap()
            .iter()
            .all(|(key, value)| answer[key] == *value),
        "{answer}"
    );
    assert_eq!(answer["deltas"].as_array().unwrap().len(), 3);

    let cut_off = process.ask(&format!(
        "{}\n",
        json!({"text": &CALL[..CALL.find('é').unwrap()]})
    ));
    assert_eq!(cut_off["finish_reason"], "length");
    assert_eq!(cut_off["message"]["tool_calls"][0]["incomplete"], true);
    assert_eq!(
        cut_off["deltas"][0][0]["tool_calls"][0]["function"]["name"],
        "find"
    );
}

#[test]
fn a_bad_line_is_answered_with_its_cause_and_the_run_goes_on() {
    let bad: [(&[u8], Value, &str); 8] = [
        (
            br#"{"id": "a", "text": "#,
            Value::Null,
            "line 1: invalid JSON",
        ),
        (
            b"{\"id\": \"b\", \"text\": \"\xFF\"}",
            json!("b"),
            "line 2: invalid UTF-8 at column 22",
        ),
        (
            br#"{"id": "c", "token_ids": [0, 9]}"#,
            json!("c"),
            "token id 9 at index 1",
        ),
        (
            br#"{"id": "d", "text": "", "parser": "mistrel"}"#,
            json!("d"),
            "`mistral`",
        ),
        (
            br#"{"id": "e", "chunks": ["", 1]}"#,
            json!("e"),
            "`chunks[1]`",
        ),
        (
            br#"{"id": "f", "text": "", "tools": [{}]}"#,
            json!("f"),
            "`tools[0]`: a tool has no `name`",
        ),
        (br#"{"id": "g"}"#, json!("g"), "exactly one of"),
        (br#"["h"]"#, Value::Null, "not a JSON object"),
    ];
    let mut lines: Vec<&[u8]> = bad.iter().map(|(line, ..)| *line).collect();
    lines.extend([
        &b""[..],
        br#"{"token_ids": [0, 3]}"#,
        br#"{"text": "<think>Hm"}"#,
    ]);
    let tokenizer = file(TOKENIZER);
    let answers = run(
        &mut toolsift(&["parse", "--jsonl", "--tokenizer", path(&tokenizer)]),
        lines.join(&b"\r\n"[..]),
    )
    .lines();

    assert_eq!(answers.len(), bad.len() + 2);
    for (answer, (_, id, cause)) in answers.iter().zip(&bad) {
        assert!(
            answer["id"] == *id && answer["error"].as_str().unwrap().contains(cause),
            "{answer}"
        );
    }
    for answer in &answers[bad.len()..] {
        assert_eq!(answer["message"]["reasoning_content"], "Hm");
    }
}

#[test]
fn chunks_are_read_exactly_as_serde_json_reads_them() {
    let line = r#"{"id": {"chunks": ["no"]}, "chunks" : [ "a","b\n\"\\" , "\u00e9\t\ud83c\udf75","","茶 and more text\/"], "finish": "stop"}"#;
    let mut lines = vec![
        line.to_owned(),
        line.replace("chunks\" :", "chunk\\u0073\" :"),
    ];
    for (at, character) in line.char_indices() {
        let (before, after) = (&line[..at], &line[at + character.len_utf8()..]);
        lines.push(before.to_owned() + "x");
        let replacements = ["", "\"", ",", "]", "[", "\\", "\t", " ", "1"];
        lines.extend(replacements.map(|text| [before, text, after].concat()));
    }
    let answers = run(&mut toolsift(&["parse", "--jsonl"]), lines.join("\n")).lines();
    assert_eq!(answers.len(), lines.len());
    for (line, answer) in lines.iter().zip(answers) {
        let request = serde_json::from_str::<Value>(line).unwrap_or_default();
        let chunks = serde_json::from_value::<Vec<String>>(request["chunks"].clone());
        let is_valid = request["finish"].is_null() || request["finish"] == "stop";
        let expected = chunks
            .ok()
            .filter(|_| is_valid)
            .map(|chunks| chunks.concat());
        let content = answer["message"]["content"].as_str();
        assert_eq!(
            content.map(str::trim),
            expected.as_deref().map(str::trim),
            "{line}: {answer}"
        );
    }
}

#[test]
fn a_whole_line_is_answered_while_the_next_is_half_written() {
    let mut process = Conversation::start(&["parse", "--jsonl"]);
    assert_eq!(
        process.ask("{\"id\": 1, \"text\": \"\"}\n\n{\"id\": 2,")["id"],
        1
    );
    let error = &process.ask("\"chunks\": [\"one\"], \"parser\": 3}\n")["error"];
    assert!(error.as_str().unwrap().ends_with("at column 39"), "{error}");
}
