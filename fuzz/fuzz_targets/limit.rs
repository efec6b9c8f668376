#![no_main]

libfuzzer_sys::fuzz_target!(|script: &[u8]| models::limit::check(script));
