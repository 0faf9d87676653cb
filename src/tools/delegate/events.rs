//! A task's `events.jsonl`, to which both the orchestrator and the agent append.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use serde_json::{Value, json};

use crate::formats::oacp;
use crate::os::{self, clock};

const MAX_READ_BYTES: u64 = 16 << 20;

pub struct EventLog {
    task_id: String,
    writer: File,
    reader: BufReader<Box<dyn Read>>,
    /// A line that is not written to its end yet.
    line: Vec<u8>,
    lines_read: usize,
    /// Of our next event, unless others have written since.
    sequence: usize,
    /// Whether such an event has been read.
    pub has_started: bool,
    pub has_finished: bool,
}

impl EventLog {
    pub fn open(path: &Path, task_id: &str) -> io::Result<Self> {
        std::fs::create_dir_all(path.parent().unwrap_or(path))?;
        let writer = os::fs::open_private_append(path)?;
        // Reading a pipe would take the events away from whoever waits for them.
        let reader: Box<dyn Read> = if path.is_file() {
            Box::new(File::open(path)?.take(MAX_READ_BYTES))
        } else {
            Box::new(io::empty())
        };
        let (line, lines_read, sequence, has_started, has_finished) = Default::default();
        let (task_id, reader) = (task_id.into(), BufReader::new(reader));
        let mut log = Self { task_id, writer, reader, line, lines_read, sequence, has_started, has_finished };
        while log.read_event().is_some() {}
        Ok(log)
    }

    /// The next one, if it has been written. A damaged line gives null.
    pub fn read_event(&mut self) -> Option<Value> {
        self.reader.read_until(b'\n', &mut self.line).ok()?;
        self.line.pop_if(|last| *last == b'\n')?;
        let event: Value = serde_json::from_slice(&std::mem::take(&mut self.line)).unwrap_or_default();
        self.lines_read += 1;
        self.has_started |= event["type"] == "started";
        self.has_finished |= event["type"] == "finished";
        Some(event)
    }

    /// `fields` starts with the event's `type`. A failure is passed over, since only the report matters.
    pub fn append(&mut self, fields: Value) {
        while self.read_event().is_some() {}
        let (sequence, time) = (self.sequence.max(self.lines_read), oacp::timestamp(clock::now()));
        let mut event =
            json!({"protocol": "caesar.event/v1", "seq": sequence, "at": time, "task_id": self.task_id});
        for (key, value) in fields.as_object().into_iter().flatten() {
            event[key] = value.clone();
        }
        self.sequence = sequence + 1;
        // One write keeps the line whole beside the other side's.
        let _ = self.writer.write_all(format!("{event}\n").as_bytes());
    }
}
