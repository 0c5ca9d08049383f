//! The tables of `docs/formats.md`, which come from the components' own descriptions.

use std::{env, fs};

use toolsift::{CallIdRule, Parser, ReasoningMarkers};

use crate::BUILTIN;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/formats.md");
const DIVIDER: &str = "<!-- `just formats` writes the rest of this page. -->\n";

fn code(text: &str) -> String {
    format!("`{}`", text.trim().replace('|', "\\|").replace('\n', "\\n"))
}

fn names(names: &[String]) -> String {
    Vec::from_iter(names.iter().map(|name| code(name))).join(", ")
}

fn markers(pairs: &[ReasoningMarkers]) -> String {
    let pair = |pair: &ReasoningMarkers| match pair.open.as_str() {
        "" => format!("up to {}", code(&pair.close)),
        open => code(open),
    };
    Vec::from_iter(pairs.iter().map(pair)).join(", ")
}

fn parser_row(parser: &Parser) -> String {
    let dialect = parser.dialect();
    let ids = match &dialect.call_id {
        CallIdRule::Any => String::new(),
        CallIdRule::Alphanumeric(length) => format!(". Call ids are {length} letters and digits"),
        CallIdRule::Pattern(pattern) => format!(". Call ids are {}", code(pattern)),
    };
    format!(
        "| {} | {} | {} | {} | {}{ids} |\n",
        code(&dialect.name),
        names(&dialect.aliases),
        parser.description().name,
        markers(&dialect.reasoning),
        dialect.models
    )
}

fn tables() -> String {
    let mut tables = String::from("\n## Parsers\n\n");
    tables += "| Name | Aliases | Family | Reasoning | Models |\n| --- | --- | --- | --- | --- |\n";
    tables.extend(BUILTIN.catalog().parsers().map(parser_row));
    tables += "\n## Reasoning styles\n\n| Name | Aliases | Opens with |\n| --- | --- | --- |\n";
    for style in &BUILTIN.find("auto").unwrap().description().reasoning_styles {
        let (name, aliases) = (code(&style.name), names(&style.aliases));
        tables += &format!("| {name} | {aliases} | {} |\n", markers(&style.markers));
    }
    tables
}

#[test]
fn the_page_of_formats_is_current() {
    let page = fs::read_to_string(PAGE).unwrap();
    let (prose, written) = page.split_once(DIVIDER).unwrap();
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, [prose, DIVIDER, &tables()].concat()).unwrap();
    } else {
        assert_eq!(written, tables(), "run `just formats`");
    }
}
