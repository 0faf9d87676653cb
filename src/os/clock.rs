//! The time now, the local time zone, and the system's other zones.
//!
//! Zone files are read here rather than by the C library, which knows one zone at a time.

mod zone;

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

pub use zone::Zone;

const ZONE_FOLDERS: [&str; 4] =
    ["/usr/share/zoneinfo", "/var/db/timezone/zoneinfo", "/usr/lib/zoneinfo", "/etc/zoneinfo"];
const MAX_ZONE_BYTES: u64 = 1 << 20;

/// Seconds since 1970, UTC.
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs() as i64)
}

/// What the clock on the wall shows at that moment, in seconds since 1970.
pub fn local(utc: i64) -> i64 {
    utc + local_offset(utc)
}

/// Seconds that local time is ahead of UTC at that moment. Without `TZ` or a system zone, local is UTC.
pub fn local_offset(utc: i64) -> i64 {
    static LOCAL: LazyLock<Option<Zone>> = LazyLock::new(|| match super::variable("TZ") {
        Some(setting) => {
            let name = setting.trim_start_matches(':');
            let file = if name.starts_with('/') { read_zone(Path::new(name)) } else { named_zone(name) };
            file.or_else(|| Zone::from_rule(name))
        }
        None if cfg!(unix) => read_zone(Path::new("/etc/localtime")),
        None => None,
    });
    LOCAL.as_ref().map_or_else(|| system_offset(utc), |zone| zone.offset(utc))
}

/// A zone such as `Europe/Paris` from the system's files. Windows has them only where `TZDIR` says.
pub fn named_zone(name: &str) -> Option<Zone> {
    // The name may come from a calendar, so it must not lead out of the folder.
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/_+-".contains(&byte);
    if name.starts_with('/') || !name.bytes().all(is_plain) {
        return None;
    }
    match super::variable("TZDIR") {
        Some(folder) => read_zone(&Path::new(&folder).join(name)),
        None => ZONE_FOLDERS.iter().find_map(|folder| read_zone(&Path::new(folder).join(name))),
    }
}

fn read_zone(path: &Path) -> Option<Zone> {
    let mut bytes = Vec::new();
    std::fs::File::open(path).ok()?.take(MAX_ZONE_BYTES).read_to_end(&mut bytes).ok()?;
    Zone::from_file(&bytes)
}

#[cfg(not(windows))]
fn system_offset(_utc: i64) -> i64 {
    0
}

#[cfg(windows)]
fn system_offset(utc: i64) -> i64 {
    use crate::formats::time::{DAY, DateTime, days_from_date};

    /// Year, month, weekday, day, hour, minute, second, millisecond.
    type Fields = [u16; 8];
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn SystemTimeToTzSpecificLocalTime(zone: *const u8, utc: *const Fields, local: *mut Fields) -> i32;
    }
    let DateTime { year, month, day, hour, minute, second } = DateTime::from_seconds(utc);
    let universal = [year, month, 0, day, hour, minute, second, 0].map(|field| field as u16);
    let mut local = [0; 8];
    // SAFETY: both arrays have the layout of SYSTEMTIME, and a null zone means the current one.
    if unsafe { SystemTimeToTzSpecificLocalTime(std::ptr::null(), &universal, &mut local) } == 0 {
        return 0;
    }
    let [year, month, _, day, hour, minute, second, _] = local.map(i64::from);
    days_from_date(year, month, day) * DAY + hour * 3600 + minute * 60 + second - utc
}
