//! The bytes of `exchange`, and the reuse of instances.

use std::sync::{Arc, Mutex};

use toolsift_stream::guest::{Component, Fault, Instance, Settings};
use toolsift_stream::{
    Catalog, Description, Error, FinishReason, Options, Parser, Token, UnknownTools, Vocabulary,
    read_tools,
};

use crate::scripted::{Scripted, push_all};

/// Gives one reply to every request, and logs its calls.
#[derive(Clone)]
struct Packed {
    description: Description,
    reply: Vec<u8>,
    log: Arc<Mutex<Vec<String>>>,
}

impl Packed {
    fn new(reply: &[u8]) -> Self {
        Self {
            description: Scripted::new([]).description,
            reply: reply.to_vec(),
            log: Arc::default(),
        }
    }

    fn parser(&self) -> Parser {
        let catalog = Catalog::new([Arc::new(self.clone()) as Arc<dyn Component>], || 7);
        catalog.find("scripted").unwrap()
    }

    fn note(&self, call: &str) {
        self.log.lock().unwrap().push(call.into());
    }

    fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.log.lock().unwrap())
    }
}

impl Component for Packed {
    fn description(&self) -> &Description {
        &self.description
    }

    fn plugin_file(&self) -> Option<&str> {
        None
    }

    fn instantiate(&self) -> Result<Box<dyn Instance>, Fault> {
        self.note("new");
        Ok(Box::new(self.clone()))
    }
}

impl Instance for Packed {
    fn select_markers(&mut self, _: &Settings<'_>, _: &[&str]) -> Result<Vec<u32>, Fault> {
        Ok(vec![0])
    }

    fn open(&mut self, _: &Settings<'_>) -> Result<(), Fault> {
        self.note("open");
        Ok(())
    }

    fn exchange(&mut self, request: &[u8]) -> Result<&[u8], Fault> {
        self.note(&request.escape_ascii().to_string().replace("\\x0", ""));
        Ok(&self.reply)
    }

    fn suspend(&mut self) -> bool {
        true
    }
}

fn with_vocabulary() -> Options {
    let tokens = [(0, "a", false), (1, "<m>", true)];
    let tokens = tokens.map(|(id, bytes, added)| Token { id, bytes, added });
    Options {
        vocabulary: Some(Arc::new(Vocabulary::from_tokens(tokens))),
        ..Options::default()
    }
}

/// Promises that all text is content.
fn pass_content() -> Vec<u8> {
    [&[6, 1][..], &[0; 96]].concat()
}

#[test]
fn a_request_has_the_documented_layout() {
    let guest = Packed::new(&pass_content());
    let mut stream = guest.parser().open(&with_vocabulary()).unwrap();
    assert_eq!(push_all(&mut stream, &["^", "xyz"]).content, "xyz");
    assert!(stream.push_tokens(&[0, 0, 1, 0]).is_ok());
    assert!(stream.finish(FinishReason::Length).is_ok());
    let requests = [
        ["00", "000000000", "0000", "^"].concat(),
        ["00", "30000000z", "1000", "2000", "0000", "aa<m>a"].concat(),
        ["30", "000000000", "0000"].concat(),
    ];
    assert_eq!(guest.take_log()[2..], requests);
}

#[test]
fn a_malformed_reply_fails_the_stream_and_its_instance_is_dropped() {
    let after_promise = [&pass_content()[..], &[1, 0, 0, 0, 0]].concat();
    for (reply, cause) in [
        (&[10][..], "unknown number"),
        (&[9], "cut short"),
        (&[4, 2], "unknown number"),
        (&[5, 4, 0, 0, 0, 0], "unknown number"),
        (&[[134].as_slice(), &[0; 113]].concat(), "unknown number"),
        (&[1, 2, 0, 0, 0, b'a'], "cut short"),
        (&[1, 255, 255, 255, 255], "cut short"),
        (&[129, 0, 0, 0, 0], "cut short"),
        (&pass_content()[..97], "cut short"),
        (&[1, 1, 0, 0, 0, 0xC3], "not UTF-8"),
        (&after_promise, "not the last record"),
        (
            &[1, 1, 0, 0, 0, b'a', 8, 2, 0, 0, 0, b'n', 7],
            "failed: n\\u{7}",
        ),
    ] {
        let guest = Packed::new(reply);
        let parser = guest.parser();
        for _ in 0..2 {
            let mut stream = parser.open(&Options::default()).unwrap();
            let Err(Error::Failed(failure)) = stream.push_text("text") else {
                panic!("{reply:?} was accepted");
            };
            assert!(failure.to_string().contains(cause), "{reply:?}: {failure}");
            assert_eq!(failure.undelivered, "text");
            assert!(matches!(stream.push_text("more"), Err(Error::Finished)));
            assert_eq!(guest.take_log()[0], "new");
        }
    }
}

#[test]
fn no_reply_causes_a_panic_or_invalid_arguments() {
    let valid = [
        &b"\x01\x02\0\0\0Hi\x02\x01\0\0\0f\0\0\0\0\x03\x08\0\0\0{\"a\": 1}\x85"[..],
        &[0; 16],
        b"\x01\x01\0\0\0m\x04\0\x07",
        &[0; 32],
        b"\x01\0\0\0e",
    ]
    .concat();
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..5000 {
        let mut reply = valid.clone();
        for _ in 0..random.usize(..3) {
            reply[random.usize(..valid.len())] = random.u8(..) >> random.u8(..8);
        }
        let parser = Packed::new(&reply).parser();
        if let Ok(message) = parser.parse("text", &Options::default()) {
            for call in message.tool_calls {
                let arguments = serde_json::from_str::<serde_json::Value>(&call.arguments);
                assert_eq!(arguments.is_ok(), call.complete, "{reply:?}");
            }
            assert!(message.diagnostics.iter().all(|found| found.offset <= 4));
            accepted += 1;
        }
    }
    assert!((2000..4500).contains(&accepted), "{accepted}");
}

#[test]
fn with_equal_settings_a_stream_restarts_the_last_instance_on_its_first_promise() {
    let guest = Packed::new(&pass_content());
    let parser = guest.parser();
    let run = || {
        // Equal tools, but not the same list.
        let tools = read_tools(r#"[{"name": "f"}]"#).unwrap();
        let options = Options {
            tools,
            ..Options::default()
        };
        let mut stream = parser.open(&options).unwrap();
        push_all(&mut stream, &["x"]);
        assert!(stream.finish(FinishReason::Stop).is_ok());
        guest.take_log()
    };
    let (ask_first_promise, restart_and_finish) = ("010000000000000", "1110000000x0000");
    assert_eq!(run()[..2], ["new", "open"]);
    assert_eq!(run(), [ask_first_promise, restart_and_finish]);
    assert_eq!(run(), [restart_and_finish]);
}

#[test]
fn any_other_setting_opens_the_instance_again() {
    let changes: [fn(&mut Options); 7] = [
        |options| options.tools = read_tools(r#"[{"name": "f"}]"#).unwrap(),
        |options| options.tools = read_tools(r#"[{"name": "g"}]"#).unwrap(),
        |options| options.unknown_tools = Some(UnknownTools::Text),
        |options| options.reasoning_open = true,
        |options| options.dialect_options = Some(r#"{"a": 1}"#.into()),
        |options| options.vocabulary = with_vocabulary().vocabulary,
        |options| options.spans = true,
    ];
    let guest = Packed::new(&[]);
    let parser = guest.parser();
    let mut options = Options::default();
    for change in changes {
        parser.parse("", &options).unwrap();
        guest.take_log();
        change(&mut options);
        parser.parse("", &options).unwrap();
        assert_eq!(guest.take_log(), ["open", "100000000000000"], "{options:?}");
    }
}
