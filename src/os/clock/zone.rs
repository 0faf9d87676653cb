//! A time zone as Unix describes one: a TZif file (RFC 8536), or a rule such as `CET-1CEST,M3.5.0,M10.5.0/3`.

use crate::formats::time::{DAY, DateTime, days_from_date};

/// A UTC time, and the offset from then on.
type Change = (i64, i64);

/// Offsets are in seconds ahead of UTC.
pub struct Zone {
    /// The first holds since always.
    changes: Vec<Change>,
    /// Holds from the last change on.
    rule: Option<Rule>,
}

struct Rule {
    standard: i64,
    /// The summer offset, its start and its end.
    summer: Option<(i64, Switch, Switch)>,
}

/// A yearly change of the clocks, at `time` on the clock that it ends.
struct Switch {
    day: Day,
    time: i64,
}

enum Day {
    /// Week 5 is the month's last; weekday 0 is Sunday.
    Weekday { month: i64, week: i64, weekday: i64 },
    /// From 1, never counting 29 February.
    Julian(i64),
    /// From 0.
    OfYear(i64),
}

impl Zone {
    pub fn from_rule(text: &str) -> Option<Self> {
        Some(Self { changes: Vec::new(), rule: Some(Rule::parse(text)?) })
    }

    pub fn from_file(bytes: &[u8]) -> Option<Self> {
        let (changes, rest) = read_block(bytes, 4)?;
        if bytes[4] == 0 {
            return Some(Self { changes, rule: None });
        }
        // Since version 2, the data comes again with 64-bit times, and then a rule.
        let (changes, footer) = read_block(rest, 8)?;
        Some(Self { changes, rule: Rule::parse(String::from_utf8_lossy(footer).trim()) })
    }

    pub fn offset(&self, utc: i64) -> i64 {
        let passed = self.changes.partition_point(|&(moment, _)| moment <= utc);
        match &self.rule {
            Some(rule) if passed == self.changes.len() => rule.offset(utc),
            _ => self.changes.get(passed.saturating_sub(1)).map_or(0, |&(_, offset)| offset),
        }
    }
}

/// The changes in one data block whose times are `width` bytes long, and the bytes after it.
fn read_block(bytes: &[u8], width: usize) -> Option<(Vec<Change>, &[u8])> {
    let signed = |bytes: &[u8]| {
        bytes[1..].iter().fold(i64::from(bytes[0] as i8), |sum, &byte| sum << 8 | i64::from(byte))
    };
    let (header, body) = bytes.strip_prefix(b"TZif")?.split_at_checked(40)?;
    let count = |index: usize| u16::try_from(signed(&header[16 + 4 * index..][..4])).ok().map(usize::from);
    let (moments, body) = body.split_at_checked(count(3)? * width)?;
    let (kinds, body) = body.split_at_checked(count(3)?)?;
    let (offsets, body) = body.split_at_checked(count(4)? * 6)?;
    let offset = |kind: u8| Some(signed(offsets.get(usize::from(kind) * 6..)?.get(..4)?));
    let mut changes = vec![(i64::MIN, offset(0)?)];
    for (moment, &kind) in moments.chunks(width).zip(kinds) {
        changes.push((signed(moment), offset(kind)?));
    }
    Some((changes, body.get(count(5)? + count(2)? * (width + 4) + count(1)? + count(0)?..)?))
}

impl Rule {
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split(',');
        let (standard, summer_name) = split_offset(skip_name(fields.next()?)?);
        // The rule counts hours behind UTC.
        let standard = -seconds(standard)?;
        if summer_name.is_empty() {
            return Some(Self { standard, summer: None });
        }
        let offset = seconds(skip_name(summer_name)?).map_or(standard + 3600, |behind| -behind);
        // Without dates, C libraries assume those of the United States.
        let start = Switch::parse(fields.next().unwrap_or("M3.2.0"))?;
        let end = Switch::parse(fields.next().unwrap_or("M11.1.0"))?;
        Some(Self { standard, summer: Some((offset, start, end)) })
    }

    fn offset(&self, utc: i64) -> i64 {
        let Some((summer, start, end)) = &self.summer else { return self.standard };
        let year = DateTime::from_seconds(utc + self.standard).year;
        let (start, end) = (start.in_year(year) - self.standard, end.in_year(year) - summer);
        let is_summer = if start <= end { (start..end).contains(&utc) } else { !(end..start).contains(&utc) };
        if is_summer { *summer } else { self.standard }
    }
}

fn skip_name(text: &str) -> Option<&str> {
    match text.strip_prefix('<') {
        Some(quoted) => Some(quoted.split_once('>')?.1),
        None => Some(text.trim_start_matches(|letter: char| letter.is_ascii_alphabetic())),
    }
}

fn split_offset(text: &str) -> (&str, &str) {
    text.split_at(
        text.find(|letter: char| letter.is_ascii_alphabetic() || letter == '<').unwrap_or(text.len()),
    )
}

/// `[+-]hours[:minutes[:seconds]]`.
fn seconds(text: &str) -> Option<i64> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let parts = text.split(':').zip([3600, 60, 1]);
    parts.map(|(part, unit)| Some(sign * unit * number(part)?)).sum()
}

fn number(text: &str) -> Option<i64> {
    text.parse().ok().filter(|number| (0..=366).contains(number))
}

impl Switch {
    fn parse(text: &str) -> Option<Self> {
        let (date, time) = text.split_once('/').unwrap_or((text, "2"));
        let day = if let Some(date) = date.strip_prefix('M') {
            let mut parts = date.split('.').map(number);
            Day::Weekday { month: parts.next()??, week: parts.next()??, weekday: parts.next()?? }
        } else if let Some(day) = date.strip_prefix('J') {
            Day::Julian(number(day)?)
        } else {
            Day::OfYear(number(date)?)
        };
        Some(Self { day, time: seconds(time)? })
    }

    fn in_year(&self, year: i64) -> i64 {
        let days = match self.day {
            Day::Weekday { month, week, weekday } => {
                let earliest = if week < 5 {
                    days_from_date(year, month, week * 7 - 6)
                } else {
                    days_from_date(year, month + 1, 1) - 7
                };
                // 1970 began on a Thursday.
                earliest + (weekday - earliest - 4).rem_euclid(7)
            }
            Day::Julian(day @ ..60) => days_from_date(year, 1, day),
            Day::Julian(day) => days_from_date(year, 3, day - 59),
            Day::OfYear(day) => days_from_date(year, 1, day + 1),
        };
        days * DAY + self.time
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(year: i64, month: i64, day: i64, hour: i64) -> i64 {
        days_from_date(year, month, day) * DAY + hour * 3600
    }

    /// UTC+0 until the year 2000, then central European rules.
    fn file() -> Vec<u8> {
        let block = |width: usize| {
            let counts = [0u32, 0, 0, 1, 2, 2].map(u32::to_be_bytes).concat();
            let moment = &at(2000, 1, 1, 0).to_be_bytes()[8 - width..];
            [b"TZif2", &[0; 15][..], &counts, moment, &[1], &[0; 6], &[0, 0, 0x0E, 0x10, 0, 0], b"X\0"]
                .concat()
        };
        [block(4), block(8), b"\nCET-1CEST,M3.5.0,M10.5.0/3\n".into()].concat()
    }

    #[test]
    fn a_file_gives_its_history_and_then_its_rule() {
        let zone = Zone::from_file(&file()).unwrap();
        assert_eq!(zone.offset(at(1999, 7, 1, 0)), 0);
        for (switch, before, after) in [(at(2026, 3, 29, 1), 3600, 7200), (at(2026, 10, 25, 1), 7200, 3600)] {
            assert_eq!((zone.offset(switch - 1), zone.offset(switch)), (before, after));
        }
    }

    #[test]
    fn rules_cover_both_hemispheres_and_odd_offsets() {
        for (rule, january, july) in [
            ("UTC0", 0, 0),
            ("<+0545>-5:45", 20_700, 20_700),
            ("EST5EDT", -18_000, -14_400),
            ("AEST-10AEDT,M10.1.0,M4.1.0/3", 39_600, 36_000),
            ("IST-1GMT0,M10.5.0,M3.5.0/1", 0, 3600),
            ("<-02>2<-01>,J80/-1,300", -7200, -3600),
        ] {
            let zone = Zone::from_rule(rule).unwrap();
            assert_eq!(
                (zone.offset(at(2026, 1, 15, 0)), zone.offset(at(2026, 7, 15, 0))),
                (january, july),
                "{rule}"
            );
        }
        assert!(Zone::from_rule("Europe/Nowhere").is_none());
    }

    #[test]
    fn damaged_zones_never_panic() {
        crate::formats::mutation::each(&[&file(), b"<-02>2<-01>,J80/-1,M10.5.0/3"], 2000, |bytes| {
            if let Some(zone) =
                Zone::from_file(bytes).or_else(|| Zone::from_rule(&String::from_utf8_lossy(bytes)))
            {
                assert!(zone.offset(at(2026, 7, 1, 0)).abs() <= 1 << 31);
            }
        });
    }
}
