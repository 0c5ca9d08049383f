//! Fuzzes the family that `FAMILY` names, compiled natively, behind the host's own stream code.
//!
//! An input must not only be survived: it has to keep what `toolsift plugin check` asks of any text.
//! Its first two bytes choose an example, whose dialect and tools it takes. The third holds flags,
//! and the rest is the text, with the byte `CUT` between chunks.

#![no_main]

mod native;

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::{env, fs};

use libfuzzer_sys::{Corpus, fuzz_target};
use toolsift_check::{Sample, Subject, read_cases};
use toolsift_stream::guest::Component;
use toolsift_stream::{Catalog, FinishReason, UnknownTools};

/// No UTF-8 text holds it.
const CUT: u8 = 0xff;

macro_rules! families {
    ($($module:ident $path:literal)*) => {
        $(#[path = $path] mod $module;)*

        fn family(name: &str) -> Option<Arc<dyn Component>> {
            $(if name.replace('-', "_") == stringify!($module) {
                return Some(native::component::<$module::ExportedParser>());
            })*
            None
        }
    };
}

families! {
    auto "../../../guest/auto/src/lib.rs"
    bare_json "../../../guest/bare-json/src/lib.rs"
    channels "../../../guest/channels/src/lib.rs"
    function_xml "../../../guest/function-xml/src/lib.rs"
    gemma "../../../guest/gemma/src/lib.rs"
    header_json "../../../guest/header-json/src/lib.rs"
    hf "../../../guest/hf/src/lib.rs"
    invoke_xml "../../../guest/invoke-xml/src/lib.rs"
    key_value_xml "../../../guest/key-value-xml/src/lib.rs"
    pythonic "../../../guest/pythonic/src/lib.rs"
    tagged_json "../../../guest/tagged-json/src/lib.rs"
}

static SUBJECTS: LazyLock<Vec<Subject>> = LazyLock::new(|| {
    let name = env::var("FAMILY").expect("FAMILY names a folder of guest/");
    let catalog = Catalog::new([family(&name).expect("a family has that name")], || 0);
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../cases");
    let mut files: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "jsonl")
    });
    files.sort();
    let lines: String = files
        .iter()
        .map(|file| fs::read_to_string(file).unwrap())
        .collect();
    let cases = read_cases(&lines).unwrap();
    catalog
        .parsers()
        .flat_map(|parser| Subject::all(parser, &cases))
        .collect()
});

static EXAMPLES: LazyLock<Vec<(&Subject, Sample)>> = LazyLock::new(|| {
    let of = |subject: &'static Subject| {
        subject
            .examples()
            .into_iter()
            .map(move |example| (subject, example))
    };
    SUBJECTS.iter().flat_map(of).collect()
});

/// Puts the examples into the corpus, which is the last argument unless an input is being replayed.
fn seed_corpus() {
    let corpus = env::args().next_back().unwrap();
    for (index, (_, example)) in (0_u16..)
        .zip(&*EXAMPLES)
        .filter(|_| Path::new(&corpus).is_dir())
    {
        let input = [
            &index.to_le_bytes()[..],
            &[0],
            example.chunks.concat().as_bytes(),
        ]
        .concat();
        fs::write(format!("{corpus}/example-{index}"), input).unwrap();
    }
}

fn check(input: &[u8]) -> Option<()> {
    let (&[low, high, flags], text) = input.split_first_chunk()?;
    let (subject, example) =
        &EXAMPLES[usize::from(u16::from_le_bytes([low, high])) % EXAMPLES.len()];
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let mut options = example.options.clone();
    options.vocabulary = flag(0).then(|| subject.vocabulary());
    options.reasoning_open ^= flag(1);
    options.unknown_tools = flag(2).then_some(UnknownTools::Text);
    if flag(3) {
        options.tools = flag(4).then(Arc::default);
    }
    let chunks = text
        .split(|&byte| byte == CUT)
        .map(|chunk| String::from_utf8_lossy(chunk).into());
    let finish = if flag(5) {
        FinishReason::Length
    } else {
        FinishReason::Stop
    };
    let sample = Sample {
        chunks: chunks.collect(),
        options,
        finish,
    };
    if let Err(finding) = subject.check_sample("fuzzing", sample) {
        panic!("\n{finding}");
    }
    Some(())
}

fuzz_target!(init: seed_corpus(), |input: &[u8]| -> Corpus {
    check(input).map_or(Corpus::Reject, |()| Corpus::Keep)
});
