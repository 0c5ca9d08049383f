//! One generation from a file or stdin, and the list of parsers.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::{CALL, Conversation, TOKENIZER, TOOLSIFT, file, guests, path, run, toolsift};

#[test]
fn the_message_is_printed_however_the_file_was_saved() {
    let text = format!("<think>Hm.</think>{CALL}");
    let utf16: Vec<u8> = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [
        text.clone().into_bytes(),
        format!("\u{feff}{text}\r\n").into_bytes(),
        utf16,
    ] {
        let message = &run(&mut toolsift(&["parse", path(&file(bytes))]), "").lines()[0];
        assert_eq!(
            (&message["reasoning_content"], &message["content"]),
            (&json!("Hm."), &Value::Null)
        );
        assert_eq!(
            message["tool_calls"][0]["function"],
            json!({"name": "find", "arguments": "{\"q\": \"thé\"}"})
        );
    }
}

#[test]
fn deltas_are_printed_before_the_input_ends() {
    let mut process = Conversation::start(&["parse", "--stream", "--reasoning-open"]);
    assert_eq!(process.ask("Hm.</thi"), json!({"reasoning_content": "Hm."}));
    // Until the comma, the word could be a tool's name, with which some formats start.
    assert_eq!(process.ask("nk>Yes,"), json!({"content": "Yes,"}));
}

#[test]
fn tools_come_from_a_whole_request() {
    let request = file(
        r#"{"messages": [], "tools": [{"function": {"name": "wait", "parameters": {"properties": {"s": {"type": "string"}}}}}]}"#,
    );
    let text = "<tool_call>wait<arg_key>s</arg_key><arg_value>2</arg_value></tool_call>";
    let message = &run(
        &mut toolsift(&["parse", "--parser", "glm47", "--tools", path(&request)]),
        text,
    )
    .lines()[0];
    assert_eq!(
        message["tool_calls"][0]["function"]["arguments"],
        r#"{"s": "2"}"#
    );
}

#[test]
fn a_reasoning_style_is_chosen_apart_from_the_format() {
    let mut command = toolsift(&[
        "parse",
        "--parser",
        "hermes",
        "--reasoning-parser",
        "mistral",
    ]);
    assert_eq!(
        run(&mut command, "[THINK]Hm.[/THINK]Yes").lines()[0]["reasoning_content"],
        "Hm."
    );
}

#[test]
fn with_a_tokenizer_the_input_is_ids() {
    let tokenizer = file(TOKENIZER);
    let parse = |ids| {
        run(
            &mut toolsift(&["parse", "--tokenizer", path(&tokenizer)]),
            ids,
        )
    };
    assert_eq!(parse("[0, 3]").lines()[0]["reasoning_content"], "Hm");
    assert_eq!(parse("1 2 3").lines()[0]["content"], "<think>Hm");
    parse("0 3 17").assert_error(&["token id 17 at index 2", "vocabulary"]);
    parse("0 -3").assert_error(&["'-' at index 1"]);
}

#[test]
fn errors_name_the_cause_and_the_place() {
    let tools = file("[\n  {\"name\": \"find\",}\n]");
    run(&mut toolsift(&["parse", "--tools", path(&tools)]), "").assert_error(&[
        path(&tools),
        "trailing comma",
        "line 2",
    ]);
    run(&mut toolsift(&["parse"]), b"one\ntw\xFF").assert_error(&[
        "stdin",
        "invalid UTF-8",
        "line 2",
        "offset 6",
    ]);
    run(&mut toolsift(&["parse"]), b"cut \xE2\x82").assert_error(&["invalid UTF-8", "offset 4"]);
    run(&mut toolsift(&["parse", "missing.txt"]), "").assert_error(&["missing.txt"]);
    run(&mut toolsift(&["parse", "--parser", "hermez"]), "").assert_error(&["hermez", "`hermes`"]);
    run(&mut toolsift(&["parse", "--reasoning-parser", "quen3"]), "")
        .assert_error(&["quen3", "`qwen3`"]);
    run(&mut toolsift(&["parse", "--options", "[]"]), "").assert_error(&["not a JSON object"]);
}

#[test]
fn plugins_are_listed_with_their_errors_and_their_panics_are_logged() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("good.wasm"), guests::rogue("rogue", "1")).unwrap();
    fs::write(folder.path().join("bad.wasm"), "text").unwrap();
    let with_plugins = |arguments: &[&str], stdin| {
        run(
            toolsift(arguments).arg("--plugins").arg(folder.path()),
            stdin,
        )
    };

    let table = with_plugins(&["parsers"], "").stdout;
    assert!(
        ["qwen25", "good.wasm", "error: bad.wasm was refused"]
            .iter()
            .all(|part| table.contains(part)),
        "{table}"
    );
    let listing: Value =
        serde_json::from_str(&with_plugins(&["parsers", "--json"], "").stdout).unwrap();
    assert_eq!(listing["parsers"][0]["source"], "built-in");
    assert_eq!(
        listing["errors"],
        json!([{"file": "bad.wasm", "error": "it is not a WebAssembly file"}])
    );

    let panicked = with_plugins(&["parse", "--parser", "rogue"], "!panic");
    panicked.assert_error(&["WARN good.wasm trapped", "\\u{1b}[31mboom"]);
    assert_eq!(
        serde_json::from_str::<Value>(&panicked.stdout).unwrap()["undelivered"],
        "!panic"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn it_runs_in_eight_gigabytes_of_address_space() {
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -v 8000000 && exec \"$0\" parse", TOOLSIFT]);
    assert_eq!(
        run(&mut command, CALL).lines()[0]["tool_calls"][0]["function"]["name"],
        "find"
    );
}

#[test]
fn end_of_turn_ids_are_dropped_where_a_file_beside_the_tokenizer_names_them() {
    let folder = tempfile::tempdir().unwrap();
    let tokenizer = folder.path().join("tokenizer.json");
    fs::write(&tokenizer, TOKENIZER.replace("<think>", "<end>")).unwrap();
    let parse = |source| run(toolsift(&["parse", "--tokenizer"]).arg(source), "3 0 3 0");
    assert_eq!(
        parse(tokenizer.as_path()).lines()[0]["content"],
        "Hm<end>Hm<end>"
    );

    let settings = folder.path().join("generation_config.json");
    fs::write(&settings, r#"{"eos_token_id": [0]}"#).unwrap();
    for source in [tokenizer.as_path(), folder.path()] {
        assert_eq!(parse(source).lines()[0]["content"], "Hm<end>Hm");
    }
    fs::write(&settings, "{").unwrap();
    parse(folder.path()).assert_error(&["generation_config.json", "line 1"]);
}

#[test]
fn a_diagnostic_is_shown_with_its_line_and_a_caret_and_each_call_has_a_status() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.wasm"), guests::rogue("rogue", "1")).unwrap();
    let note = |offset: usize, text: &str| {
        let mut command = toolsift(&["parse", "--parser", "rogue", "--plugins"]);
        let order = format!("!remark {offset:03}\n{text}");
        run(command.arg(folder.path()), order).stderr
    };
    assert_eq!(
        note(12 + 5, "茶\u{1b}[x\r\nnext"),
        "note: look\n  2 | 茶\\u{1b}[x\n    |          ^\n"
    );
    assert_eq!(note(12 + 3, "ab\n"), "note: look\n  2 | ab\n    |   ^\n");
    let side = "x".repeat(50);
    assert_eq!(
        note(12 + 100, &"x".repeat(1000)),
        format!("note: look\n  2 | …{side}{side}…\n    | {:51}^\n", "")
    );

    let cut_off = run(&mut toolsift(&["parse"]), format!("{CALL}{}", &CALL[..50]));
    let calls = &cut_off.lines()[0]["tool_calls"];
    assert_eq!(
        [&calls[0]["status"], &calls[1]["status"]],
        ["complete", "cut_off"]
    );
    assert!(
        cut_off.stderr.contains("call 1 is incomplete (cut off)"),
        "{}",
        cut_off.stderr
    );
}

#[test]
fn plugin_check_counts_no_skipped_check_as_passed() {
    let plugin = file(guests::rogue("rogue", "1"));
    let ran = run(
        &mut toolsift(&["plugin", "check", path(&plugin), "--rounds", "1"]),
        "",
    );
    let rows = |verdict| {
        ran.stdout
            .lines()
            .filter(|line| line.starts_with(verdict))
            .count()
    };
    let (skipped, failed) = (rows("  skip "), rows("  FAIL "));
    assert!(
        skipped > 5
            && ran
                .stdout
                .contains(&format!("\nSkipped: {skipped} (cases, ")),
        "{}",
        ran.stdout
    );
    ran.assert_error(&[&format!(
        "{failed} of {} checks failed",
        failed + rows("  ok ") + rows("  warn ")
    )]);
}
