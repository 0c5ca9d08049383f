//! Changes in a watched plugins folder.

use std::time::Duration;
use std::{fs, thread};

use toolsift::{Config, Error, Limits, LoadError, Options, Parsers};

use crate::support::{Watched, config, push, rogue, wait_until};

impl Watched {
    #[track_caller]
    fn await_error(&self, cause: &str) {
        wait_until(|| {
            self.parsers
                .listing()
                .errors
                .iter()
                .any(|error| error.error.contains(cause))
        });
    }

    fn remove(&self, file: &str) {
        fs::remove_file(self.folder.path().join(file)).unwrap();
    }

    fn answer(&self, name: &str) -> String {
        self.parsers
            .find(name)
            .unwrap()
            .parse("hi", &Options::default())
            .unwrap()
            .content
    }
}

#[test]
fn files_come_and_go_while_open_streams_keep_their_version() {
    let watched = Watched::new(&[], config());
    watched.write("Mine.WASM", &rogue("rogue", "1"));
    watched.await_version("rogue", "1");
    let mut stream = watched
        .parsers
        .find("rogue")
        .unwrap()
        .open(&Options::default())
        .unwrap();

    watched.write("Mine.WASM", &rogue("rogue", "2"));
    watched.await_version("rogue", "2");
    assert_eq!(watched.answer("rogue"), "2:hi;");
    let listed = watched.parsers.listing().parsers.pop().unwrap();
    assert_eq!(
        (&*listed.source, &*listed.version, listed.digest.len()),
        ("Mine.WASM", "2", 71)
    );

    watched.remove("Mine.WASM");
    wait_until(|| {
        matches!(
            watched.parsers.find("rogue"),
            Err(Error::UnknownParser { .. })
        )
    });
    assert_eq!(push(&mut stream, "still").content, "1:still;");
}

#[test]
fn a_bad_file_is_refused_and_the_last_good_version_serves() {
    let good = rogue("rogue", "1");
    let limits = Limits {
        file_bytes: 1 << 20,
        ..Limits::default()
    };
    let watched = Watched::new(&[("mine.wasm", &good)], Config { limits, ..config() });
    let wat = |text| wat::parse_str(text).unwrap();
    for (bad, cause) in [
        (good[..good.len() / 2].to_vec(), "half-written or corrupt"),
        (b"<html>".to_vec(), "not a WebAssembly file"),
        (vec![0; 2 << 20], "size limit"),
        (wat("(module)"), "not a component"),
        (
            wat("(component)"),
            "does not export the `tool-parser` interface",
        ),
        (
            wat(r#"(component (import "launch" (func)))"#),
            "may import only WASI",
        ),
    ] {
        watched.write("mine.wasm", &bad);
        watched.await_error(cause);
        assert_eq!(watched.answer("rogue"), "1:hi;");
    }
    watched.write("mine.wasm", &rogue("rogue", "2"));
    watched.await_version("rogue", "2");
    assert_eq!(watched.parsers.listing().errors, []);
}

#[test]
fn a_builtin_is_replaced_only_if_allowed() {
    let files = [("mine.wasm", &rogue("hermes", "1")[..])];
    let refusing = Watched::new(&files, config());
    refusing.await_error("`hermes` is a built-in parser's name");
    assert_eq!(refusing.answer("hermes"), "hi");

    let allowing = Watched::new(
        &files,
        Config {
            allow_override: true,
            ..config()
        },
    );
    assert_eq!(
        [allowing.answer("hermes"), allowing.answer("qwen25")],
        ["1:hi;", "1:hi;"]
    );
    allowing.remove("mine.wasm");
    wait_until(|| allowing.answer("hermes") == "hi");
}

#[test]
fn of_two_plugins_with_one_name_the_serving_one_keeps_it() {
    let watched = Watched::new(&[("old.wasm", &rogue("rogue", "1"))], config());
    watched.write("new.wasm", &rogue("rogue", "2"));
    watched.await_error("new.wasm and old.wasm both claim the name `rogue`");
    assert_eq!(watched.answer("rogue"), "1:hi;");
    watched.remove("old.wasm");
    watched.await_version("rogue", "2");
}

#[test]
fn of_two_new_plugins_with_one_name_neither_serves() {
    let watched = Watched::new(
        &[
            ("a.wasm", &rogue("rogue", "1")),
            ("b.wasm", &rogue("rogue", "2")),
        ],
        config(),
    );
    watched.await_error("a.wasm and b.wasm both claim");
    assert!(watched.parsers.find("rogue").is_err());
}

#[test]
fn a_missing_folder_is_an_error() {
    let loaded = Parsers::load(Config {
        plugins: Some("no/such/folder".into()),
        ..config()
    });
    assert!(matches!(loaded, Err(LoadError::Folder { .. })));
}

#[test]
fn a_folder_that_is_deleted_and_made_again_is_followed() {
    let watched = Watched::new(&[("mine.wasm", &rogue("rogue", "1"))], config());
    for version in ["2", "1"] {
        fs::remove_dir_all(&watched.folder).unwrap();
        thread::sleep(Duration::from_millis(300));
        fs::create_dir(&watched.folder).unwrap();
        watched.write("mine.wasm", &rogue("rogue", version));
        watched.await_version("rogue", version);
    }
}

#[cfg(unix)]
#[test]
fn a_symlink_that_is_flipped_is_followed() {
    let root = tempfile::tempdir().unwrap();
    let path = |name: &str| root.path().join(name);
    let release = |version| {
        fs::create_dir(path(version)).unwrap();
        let file = path(version).join("mine.wasm");
        fs::write(&file, rogue("rogue", version)).unwrap();
        // As in a reproducible build, the files differ in neither size nor date.
        let file = fs::File::options().write(true).open(file).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        std::os::unix::fs::symlink(version, path("next")).unwrap();
        fs::rename(path("next"), path("current")).unwrap();
    };
    release("1");
    let parsers = Parsers::load(Config {
        plugins: Some(path("current")),
        watch: true,
        ..config()
    });
    let watched = Watched {
        parsers: parsers.unwrap(),
        folder: tempfile::tempdir().unwrap(),
    };
    release("2");
    watched.await_version("rogue", "2");
    fs::write(path("current/mine.wasm"), rogue("rogue", "1")).unwrap();
    watched.await_version("rogue", "1");
}
