//! Server-sent events, split at any byte and with any line ending.

#[derive(Debug, Default, PartialEq)]
pub struct Event {
    pub name: String,
    pub id: String,
    pub data: String,
}

#[derive(Default)]
pub struct Parser {}

impl Parser {
    /// The events that these bytes complete. Fails when one outgrows the limit.
    pub fn feed(&mut self, _bytes: &[u8]) -> Result<Vec<Event>, String> {
        todo!()
    }

    /// The event left open at the end of the stream.
    pub fn finish(&mut self) -> Option<Event> {
        todo!()
    }
}
