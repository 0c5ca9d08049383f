//! `toolsift detect --output`.

use std::fs;

use serde_json::Value;

use crate::{CALL, file, guests, path, run, toolsift};

fn parsers_of(output: &str, flags: &[&str]) -> Vec<String> {
    let mut command = toolsift(&["detect", "--output", "-", "--json"]);
    let ran = run(command.args(flags), output);
    assert!(ran.success, "{}", ran.stderr);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let mut names = vec![report["parser"].clone()];
    names.extend(report["also_matched"].as_array().unwrap().clone());
    serde_json::from_value(names.into()).unwrap()
}

#[test]
fn the_parsers_that_read_an_output_are_named_and_auto_comes_last() {
    let names = parsers_of(CALL, &[]);
    assert_eq!([&names[0], names.last().unwrap()], ["hermes", "auto"]);
    assert!(!names.contains(&"mistral".into()), "{names:?}");

    let kimi = "<|tool_calls_section_begin|><|tool_call_begin|>functions.find:0\
        <|tool_call_argument_begin|>{}<|tool_call_end|><|tool_calls_section_end|>";
    assert_eq!(parsers_of(kimi, &[])[0], "kimi_k2");

    let tools = file(r#"[{"name": "find"}]"#);
    let names = parsers_of("[find(q='tea')]", &["--tools", path(&tools)]);
    assert!(names.contains(&"pythonic".into()), "{names:?}");

    let report = run(
        &mut toolsift(&["detect", "--output", path(&file(CALL))]),
        "",
    )
    .stdout;
    assert!(
        report.starts_with("parser: hermes\n") && report.ends_with("call: find (complete)\n"),
        "{report}"
    );
    run(&mut toolsift(&["detect", "--output", "-"]), "Just words.").assert_error(&["no parser"]);
}

#[test]
fn a_plugin_is_named_if_it_reads_the_output_and_passed_over_if_it_fails() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.wasm"), guests::rogue("rogue", "1")).unwrap();
    let flags = ["--plugins", folder.path().to_str().unwrap()];
    assert_eq!(parsers_of("!whole-call", &flags), ["rogue"]);
    assert_eq!(parsers_of(&format!("!panic {CALL}"), &flags)[0], "hermes");
}
