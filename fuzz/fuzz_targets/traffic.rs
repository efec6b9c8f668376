//! Reads any bytes as a log in each format or as a request list, and again as if saved another way.

#![no_main]

#[path = "../../std-adapter/cli/src/read/mod.rs"]
mod read;

use std::io::Read;

use leapstat_std::Instant;

use crate::read::{Format, LogFormat, NamedField, Server, Template};

const KEYS: [&str; 7] = [
    "method",
    "path",
    "host",
    "query:q",
    "header:User-Agent",
    "cookie:c",
    "tenant",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let saved = saved_another_way(bytes);
    let (head, tail) = saved.split_at(saved.len() / 2);
    let format = format_for(bytes);
    assert_eq!(outcome(&format, head.chain(tail)), outcome(&format, bytes));
});

/// The first line can name a format, as `--format`, `--field` or `--log-format` would.
fn format_for(bytes: &[u8]) -> Format {
    let text = String::from_utf8_lossy(bytes);
    let first = text.lines().next().unwrap_or_default();
    let of_fields = || {
        let fields: Result<Vec<NamedField>, _> = first.split(',').map(str::parse).collect();
        LogFormat::json(&fields.ok()?, None).ok()
    };
    let server = Server::ALL.into_iter().find(|it| it.name() == first);
    let named = (server.map(|server| server.format().clone()))
        .or_else(of_fields)
        .or_else(|| first.parse::<Template>().ok().map(LogFormat::text));
    match named {
        Some(format) => Format::Log(format.clone().behind(bytes.len() % 3).unwrap_or(format)),
        // The search for a header is slow, so only input that may have one is read as a list.
        None if text.to_ascii_lowercase().contains("resource") => Format::RequestList,
        None => Format::Log(LogFormat::common()),
    }
}

/// The same text with other line endings or in another encoding, if it is clean to begin with.
fn saved_another_way(bytes: &[u8]) -> Vec<u8> {
    let is_clean = |text: &&str| !text.contains(['\r', '\u{feff}']);
    let Some(text) = str::from_utf8(bytes).ok().filter(is_clean) else {
        return bytes.to_vec();
    };
    let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    match bytes.len() % 3 {
        0 => text.replace('\n', "\r").into(),
        1 => from_windows.into(),
        _ => from_windows
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
    }
}

/// Each call with its row, and then the warnings or the error.
fn outcome(format: &Format, input: impl Read) -> (Vec<(u32, String)>, String) {
    let mut calls = Vec::new();
    let (keys, amounts) = (&KEYS.map(String::from), &["tokens".into()]);
    let result = read::read(
        format,
        read::Wanted { keys, amounts },
        0,
        input,
        |row, record| {
            assert!(!record.resource.is_empty() && record.details.arrival < Instant::MAX);
            assert_eq!(record.keys.len(), KEYS.len());
            calls.push((row, format!("{record:?}")));
        },
    );
    assert!(calls.is_sorted_by(|earlier, later| earlier.0 < later.0));

    let message = match result {
        Ok(left_out) => {
            let (last_row, ..) = calls.last().expect("an input without calls is an error");
            let counted = calls.len() as u32 + left_out.unreadable.count;
            assert!(*last_row <= counted, "a row was lost without a word");
            format!("{:?}{}", left_out.unknown_columns, left_out.unreadable)
        }
        Err(error) => error.to_string(),
    };
    assert!(
        !message.contains(|c: char| c.is_control() && c != '\n'),
        "{message:?}"
    );
    (calls, message)
}
