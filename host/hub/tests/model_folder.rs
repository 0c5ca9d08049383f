//! A model in a folder. Downloads are tested through the binary, which can be given an environment.

use std::fs;

use toolsift_hub::{Error, ModelFiles};

#[tokio::test]
async fn shards_are_listed_once_each_and_stay_inside_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text| fs::write(folder.path().join(name), text).unwrap();
    let files = ModelFiles::locate(folder.path().to_str().unwrap()).unwrap();
    assert!(matches!(files.weights().await, Err(Error::Missing { .. })));
    assert_eq!(
        files.optional_file("chat_template.jinja").await.unwrap(),
        None
    );

    write(
        "model.safetensors.index.json",
        r#"{"weight_map": {"a": "two", "b": "one", "c": "two"}}"#,
    );
    write("one", "");
    write("two", "");
    assert_eq!(
        files.weights().await.unwrap(),
        ["one", "two"].map(|name| folder.path().join(name))
    );

    write(
        "model.safetensors.index.json",
        r#"{"weight_map": {"a": "../one"}}"#,
    );
    assert!(matches!(files.weights().await, Err(Error::Index { .. })));
}
