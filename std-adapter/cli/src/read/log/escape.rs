//! Turns a value as a server has logged it back into what the client sent.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

/// What a client has to percent-encode in a path, besides all that is not ASCII.
const NOT_IN_A_PATH: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'?')
    .add(b'\\');

/// Bytes that are not UTF-8 become `\xNN`, as servers write them, so that names stay distinct.
pub(super) fn text(bytes: &[u8]) -> Cow<'_, str> {
    let escaped = |_| {
        let chunks = bytes.utf8_chunks();
        let pieces = chunks.map(|it| format!("{}{}", it.valid(), it.invalid().escape_ascii()));
        Cow::Owned(pieces.collect())
    };
    str::from_utf8(bytes).map_or_else(escaped, Cow::Borrowed)
}

/// Undoes the `\xNN`, `\"`, `\\` and `\t` of nginx and Apache.
pub(super) fn unescape(text: &str) -> Cow<'_, [u8]> {
    if !text.contains('\\') {
        return text.as_bytes().into();
    }
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    while let [first, tail @ ..] = rest {
        let (byte, after) = match (first, tail) {
            (b'\\', [byte @ (b'"' | b'\\'), after @ ..]) => (*byte, after),
            (b'\\', [b't', after @ ..]) => (b'\t', after),
            (b'\\', [b'x', high, low, after @ ..]) => match (digit(*high), digit(*low)) {
                (Some(high), Some(low)) => (high << 4 | low, after),
                _ => (*first, tail),
            },
            _ => (*first, tail),
        };
        bytes.push(byte);
        rest = after;
    }
    bytes.into()
}

/// A path that the server has decoded, as a client would most likely have sent it.
pub(super) fn encoded_path(decoded: &[u8]) -> String {
    percent_encode(decoded, NOT_IN_A_PATH).collect()
}
