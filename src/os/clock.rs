//! The time now, and the local time zone.

use std::time::SystemTime;

/// Seconds since 1970, UTC.
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs() as i64)
}

/// Seconds that local time is ahead of UTC at that moment.
pub fn local_offset(_utc: i64) -> i64 {
    0
}
