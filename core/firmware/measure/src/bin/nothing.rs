//! The baseline.

#![no_std]
#![no_main]

measure::image!(() = (), |_, _| ());
