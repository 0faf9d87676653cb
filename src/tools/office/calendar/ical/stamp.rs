//! Dates, times and durations, in iCalendar's compact spelling or in ISO 8601's full one.

use crate::formats::time::{DAY, DateTime, days_from_date};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    /// The clock's reading, in seconds since 1970.
    pub wall: i64,
    pub date_only: bool,
    /// Seconds ahead of UTC, when the text says.
    pub offset: Option<i64>,
}

impl Stamp {
    /// `20260309`, `20260309T140000Z`, `2026-03-09 14:00`, `2026-03-09T14:00:00.000+01:00`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let (date, time) = text.split_once(['T', 't', ' ']).unwrap_or((text, ""));
        let &[year, month, day] = &fields(date, 4, &['-', '/'])?[..] else { return None };
        let wall = days_from_date(year, month, day) * DAY;
        let checked = DateTime::from_seconds(wall);
        if (checked.month, checked.day) != (month, day) || year < 1000 {
            return None;
        }
        if time.is_empty() {
            return Some(Self { wall, date_only: true, offset: None });
        }
        let (clock, zone) = time.split_at(time.find(['Z', 'z', '+', '-']).unwrap_or(time.len()));
        let (clock, fraction) = clock.trim().split_once('.').unwrap_or((clock.trim(), "0"));
        // `14.30` is no fraction of an hour.
        if !fraction.bytes().all(|byte| byte.is_ascii_digit()) || fraction != "0" && clock.len() < 6 {
            return None;
        }
        let offset = match zone {
            "" => None,
            "Z" | "z" => Some(0),
            _ => Some(utc_offset(zone)?),
        };
        Some(Self { wall: wall + clock_seconds(clock)?, date_only: false, offset })
    }
}

/// Numbers between separators, or else packed: `first_width` digits, then pairs.
fn fields(text: &str, first_width: usize, separators: &[char]) -> Option<Vec<i64>> {
    let number = |digits: &str| digits.parse::<u16>().ok().filter(|&number| number < 10_000).map(i64::from);
    if text.contains(separators) {
        return text.split(separators).map(number).collect();
    }
    let (first, rest) = text.split_at_checked(first_width)?;
    let pairs = (0..rest.len()).step_by(2).map(|at| number(rest.get(at..at + 2)?));
    std::iter::once(number(first)).chain(pairs).collect()
}

fn clock_seconds(text: &str) -> Option<i64> {
    let fields = fields(text, 2, &[':']).filter(|fields| fields.len() <= 3)?;
    let seconds = fields.iter().zip([3600, 60, 1]).map(|(field, unit)| field * unit).sum();
    (seconds <= DAY && fields.get(1) < Some(&60) && fields.get(2) <= Some(&60)).then_some(seconds)
}

/// `+0100` or `-03:30`.
pub fn utc_offset(text: &str) -> Option<i64> {
    match text.strip_prefix('-') {
        Some(behind) => Some(-clock_seconds(behind)?),
        None => clock_seconds(text.strip_prefix('+').unwrap_or(text)),
    }
}

/// Days follow the wall clock across a change of offset; seconds do not.
#[derive(Clone, Copy, Default)]
pub struct Length {
    pub days: i64,
    pub seconds: i64,
}

impl Length {
    /// `P1DT2H30M` or `P2W`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('+').strip_prefix('P')?;
        let (dates, times) = text.split_once('T').unwrap_or((text, ""));
        let sum = |text: &str, units: &[(char, i64)]| {
            let terms = text.split_inclusive(char::is_alphabetic).map(|term| {
                units.iter().find_map(|&(mark, unit)| {
                    Some(i64::from(term.strip_suffix(mark)?.parse::<u32>().ok()?) * unit)
                })
            });
            terms.take(units.len() + 1).sum::<Option<i64>>()
        };
        let days = sum(dates, &[('W', 7), ('D', 1)])?;
        let length = Self { days, seconds: sum(times, &[('H', 3600), ('M', 60), ('S', 1)])? };
        (length.roughly() < 10_000 * 366 * DAY).then_some(length)
    }

    pub fn roughly(self) -> i64 {
        self.days * DAY + self.seconds
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_give_the_same_time() {
        for text in [
            "20260309T140000Z",
            "2026-03-09 14:00",
            "2026/3/9 14:00",
            "2026-03-09T15:30:00.250+01:30",
            "2026-03-09T09:00 -0500",
        ] {
            let stamp = Stamp::parse(text).unwrap();
            assert_eq!(stamp.wall - stamp.offset.unwrap_or(0), 1_773_064_800, "{text}");
        }
        assert!(Stamp::parse("2026-03-09").unwrap().date_only);
    }

    #[test]
    fn impossible_and_ambiguous_dates_are_refused() {
        for text in [
            "2026-02-30",
            "09/03/2026",
            "09/03/26",
            "2026-13-01",
            "2026-03-09T25:00",
            "2026-03-09 2:00 PM",
            "2026-03-09 14.30",
            "é2026",
            "",
        ] {
            assert_eq!(Stamp::parse(text), None, "{text}");
        }
    }

    #[test]
    fn durations_add_up() {
        assert_eq!(Length::parse("P1W2DT1H30M").unwrap().roughly(), 9 * DAY + 5400);
        assert!(Length::parse("P1M").is_none());
    }
}
