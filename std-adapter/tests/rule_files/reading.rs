//! Rule files on disk.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use leapstat_std::rules::{MAX_FILE_BYTES, from_toml, read_toml};

use crate::toml_format::VERSION_1;

fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

fn saved(name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = scratch(name);
    fs::write(&path, content).unwrap();
    path
}

#[test]
fn a_file_reads_as_its_text_does() {
    let path = saved("valid.toml", VERSION_1);
    assert_eq!(read_toml(path).unwrap(), from_toml(VERSION_1).unwrap());
}

#[test]
fn an_error_names_the_file_and_the_line() {
    let path = saved("typo.toml", "[[rule]]\nrte = 1");
    let error = read_toml(&path).unwrap_err();
    assert_eq!(error.path(), path);
    assert_eq!(error.parse_error().unwrap().line(), 2);
    assert!(
        error
            .to_string()
            .contains("typo.toml\": line 2: unknown key"),
        "{error}"
    );
}

#[test]
fn a_missing_file_is_an_io_error() {
    let error = read_toml(scratch("absent.toml")).unwrap_err();
    assert_eq!(error.io_error().unwrap().kind(), ErrorKind::NotFound);
    assert!(error.to_string().contains("absent.toml"), "{error}");
}

#[test]
fn another_encoding_is_refused() {
    let path = saved("latin-1.toml", b"[[rule]]\nresource = 'caf\xe9'");
    let error = read_toml(path).unwrap_err().to_string();
    assert!(error.contains("line 2: the text is not UTF-8"), "{error}");
}

#[test]
fn a_file_past_the_size_limit_is_refused() {
    let path = scratch("huge.toml");
    File::create(&path)
        .unwrap()
        .set_len(2 * MAX_FILE_BYTES as u64)
        .unwrap();
    let error = read_toml(&path).unwrap_err().to_string();
    fs::remove_file(path).unwrap();
    assert!(error.contains("at most 4 MiB"), "{error}");
}
