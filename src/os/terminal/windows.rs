//! The Windows console, switched to the escape sequences of other terminals.

use std::ffi::c_void;
use std::io::{self, IsTerminal, Write};
use std::os::windows::io::{AsRawHandle, RawHandle};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::{Input, PASTE_MARKS_OFF, PASTE_MARKS_ON, RAW, Size};
use crate::os::cancel;

const ENABLE_PROCESSED_INPUT: u32 = 0x1;
const ENABLE_LINE_INPUT: u32 = 0x2;
const ENABLE_ECHO_INPUT: u32 = 0x4;
const ENABLE_WINDOW_INPUT: u32 = 0x8;
const ENABLE_VIRTUAL_TERMINAL_INPUT: u32 = 0x200;
const ENABLE_VIRTUAL_TERMINAL_PROCESSING: u32 = 0x4;
const KEY_EVENT: u16 = 0x1;
const WINDOW_BUFFER_SIZE_EVENT: u16 = 0x4;
const INFINITE: u32 = u32::MAX;
const WAIT_TIMEOUT: u32 = 0x102;

/// `INPUT_RECORD`, with its union read as a key.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Record {
    kind: u16,
    is_down: i32,
    repeats: u16,
    key_codes: [u16; 2],
    unit: u16,
    modifiers: u32,
}

#[link(name = "kernel32")]
unsafe extern "system" {
    fn GetConsoleMode(console: RawHandle, mode: *mut u32) -> i32;
    fn SetConsoleMode(console: RawHandle, mode: u32) -> i32;
    fn GetConsoleScreenBufferInfo(console: RawHandle, info: *mut [i16; 11]) -> i32;
    fn FlushConsoleInputBuffer(console: RawHandle) -> i32;
    fn ReadConsoleInputW(console: RawHandle, records: *mut Record, room: u32, count: *mut u32) -> i32;
    fn WaitForSingleObject(handle: RawHandle, milliseconds: u32) -> u32;
    fn PeekNamedPipe(
        pipe: RawHandle,
        buffer: *mut c_void,
        room: u32,
        copied: *mut u32,
        available: *mut u32,
        left_in_message: *mut u32,
    ) -> i32;
}

static ORIGINAL: OnceLock<u32> = OnceLock::new();

fn keyboard() -> RawHandle {
    io::stdin().as_raw_handle()
}

fn screens() -> [RawHandle; 2] {
    [io::stderr().as_raw_handle(), io::stdout().as_raw_handle()]
}

/// Gives the mode that it replaces.
fn change_mode(console: RawHandle, change: impl Fn(u32) -> u32) -> Option<u32> {
    let mut mode = 0;
    // SAFETY: `mode` outlives the call, and a handle that is no console only fails.
    let changed =
        unsafe { GetConsoleMode(console, &mut mode) != 0 && SetConsoleMode(console, change(mode)) != 0 };
    changed.then_some(mode)
}

/// False on a console too old for escape sequences.
pub fn enable_escapes() -> bool {
    let enable = |console| change_mode(console, |mode| mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING).is_some();
    screens().map(enable).contains(&true)
}

pub fn enter_raw() -> bool {
    let raw = |mode| {
        mode & !(ENABLE_LINE_INPUT | ENABLE_ECHO_INPUT) | ENABLE_WINDOW_INPUT | ENABLE_VIRTUAL_TERMINAL_INPUT
    };
    let Some(original) = change_mode(keyboard(), raw) else { return false };
    ORIGINAL.get_or_init(|| original);
    let _ = io::stderr().write_all(PASTE_MARKS_ON.as_bytes());
    true
}

pub fn leave_raw() {
    if let Some(&original) = ORIGINAL.get() {
        change_mode(keyboard(), |_| original);
        let _ = io::stderr().write_all(PASTE_MARKS_OFF.as_bytes());
    }
}

pub fn size() -> Option<Size> {
    let mut info = [0; 11];
    // SAFETY: `CONSOLE_SCREEN_BUFFER_INFO` is eleven 16-bit numbers.
    let measure = |console| unsafe { GetConsoleScreenBufferInfo(console, &mut info) } != 0;
    let measured = screens().into_iter().any(measure);
    let [.., left, top, right, bottom, _, _] = info;
    let span = |first: i16, last: i16| usize::from(last.abs_diff(first)) + 1;
    measured.then(|| Size { columns: span(left, right), rows: span(top, bottom) })
}

/// Forgets what was typed and not yet read.
pub fn discard_input() {
    // SAFETY: a handle that is no console only fails.
    unsafe { FlushConsoleInputBuffer(keyboard()) };
}

/// Waits for stdin until input, a cancellation or the timeout comes.
pub fn read(timeout: Option<Duration>) -> Input {
    if cancel::requested() {
        return Input::Nothing;
    }
    if RAW.load(Relaxed) {
        // The Ctrl-C handler runs on another thread and cannot end this wait, so take it as a key.
        let mode = change_mode(keyboard(), |mode| mode & !ENABLE_PROCESSED_INPUT);
        let input = read_console(timeout);
        change_mode(keyboard(), |now| mode.unwrap_or(now));
        return input;
    }
    if io::stdin().is_terminal() {
        // A console that edits lines itself cannot say whether one is complete.
        return if timeout.is_some() { Input::Nothing } else { super::read_once() };
    }
    let start = Instant::now();
    while pipe_is_empty() {
        if cancel::requested() || timeout.is_some_and(|limit| start.elapsed() >= limit) {
            return Input::Nothing;
        }
        std::thread::sleep(cancel::SLICE);
    }
    super::read_once()
}

/// False for a file and for a closed pipe, which never block.
fn pipe_is_empty() -> bool {
    let mut available = 0;
    // SAFETY: only `available` is written, and it outlives the call.
    let peeked = unsafe { PeekNamedPipe(keyboard(), null_mut(), 0, null_mut(), &mut available, null_mut()) };
    peeked != 0 && available == 0
}

fn read_console(timeout: Option<Duration>) -> Input {
    /// The first half of a character whose second half is still to come.
    static HIGH_SURROGATE: AtomicU16 = AtomicU16::new(0);
    let (mut records, mut count) = ([Record::default(); 256], 0);
    // SAFETY: the handle is the process's own, and `records` has the room that the call is told of.
    unsafe {
        if WaitForSingleObject(keyboard(), timeout.map_or(INFINITE, |time| time.as_millis() as u32))
            == WAIT_TIMEOUT
        {
            return Input::Nothing;
        }
        if ReadConsoleInputW(keyboard(), records.as_mut_ptr(), records.len() as u32, &mut count) == 0 {
            return Input::Closed;
        }
    }
    let records = &records[..count as usize];
    let keys = records.iter().filter(|record| record.kind == KEY_EVENT && record.is_down != 0);
    let mut units = vec![HIGH_SURROGATE.swap(0, Relaxed)];
    units.extend(keys.flat_map(|key| std::iter::repeat_n(key.unit, key.repeats.max(1).into())));
    units.retain(|&unit| unit != 0);
    if let Some(half) = units.pop_if(|unit| (0xD800..0xDC00).contains(unit)) {
        HIGH_SURROGATE.store(half, Relaxed);
    }
    if !units.is_empty() {
        Input::Bytes(String::from_utf16_lossy(&units).into_bytes())
    } else if records.iter().any(|record| record.kind == WINDOW_BUFFER_SIZE_EVENT) {
        Input::Resized
    } else {
        Input::Nothing
    }
}
