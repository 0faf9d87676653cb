//! The terminal: raw mode, size, and waiting for input.
