//! Replies that a real model wrote.
