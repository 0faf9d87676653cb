//! Recurrence rules, expanded on a wall clock.

use std::ops::RangeInclusive;

use super::Stamp;
use crate::formats::time::{DAY, DateTime, days_from_date};
use crate::text;
use crate::tools::office::days::{midnight, weekday};

const WEEK: i64 = 7 * DAY;
const WEEKDAYS: [&str; 7] = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"];

/// From one reading of a wall clock to another.
pub type Span = RangeInclusive<i64>;

#[derive(Clone, Copy, Default, PartialEq)]
enum Period {
    #[default]
    Unset,
    Seconds(i64),
    Months(i64),
}

#[derive(Clone, Default)]
pub struct Rule {
    period: Period,
    interval: i64,
    count: Option<i64>,
    /// The caller applies it, since it needs the zone.
    pub until: Option<Stamp>,
    week_start: usize,
    months: Vec<i64>,
    weeks: Vec<i64>,
    year_days: Vec<i64>,
    month_days: Vec<i64>,
    /// Each weekday with its place in the month or year, 0 for any.
    weekdays: Vec<(usize, i64)>,
    /// Hours, minutes and seconds.
    clock: [Vec<i64>; 3],
    positions: Vec<i64>,
}

/// The seconds in each field of `Rule::clock`, and how many values it has.
const CLOCK: [(i64, i64); 3] = [(3600, 24), (60, 60), (1, 60)];

impl Rule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut rule = Self { interval: 1, ..Self::default() };
        for part in text.to_ascii_uppercase().split(';').map(str::trim).filter(|part| !part.is_empty()) {
            let wrong = || format!("{:?} in its repeat rule is not understood", text::shorten(part, 40));
            rule.set(part).ok_or_else(wrong)?;
        }
        if rule.period == Period::Unset { Err("its repeat rule has no FREQ".into()) } else { Ok(rule) }
    }

    fn set(&mut self, part: &str) -> Option<()> {
        let (key, value) = part.split_once('=')?;
        let positive = || value.parse::<u32>().ok().filter(|&number| number > 0).map(i64::from);
        let items = || value.split(',').take(750).map(str::trim);
        let list = |allowed: RangeInclusive<i64>| -> Option<Vec<i64>> {
            items().map(|item| item.parse().ok().filter(|number| allowed.contains(number))).collect()
        };
        let day = |name: &str| WEEKDAYS.iter().position(|&known| known == name);
        match key {
            "FREQ" => {
                self.period = match value {
                    "SECONDLY" => Period::Seconds(1),
                    "MINUTELY" => Period::Seconds(60),
                    "HOURLY" => Period::Seconds(3600),
                    "DAILY" => Period::Seconds(DAY),
                    "WEEKLY" => Period::Seconds(WEEK),
                    "MONTHLY" => Period::Months(1),
                    "YEARLY" => Period::Months(12),
                    _ => return None,
                }
            }
            "INTERVAL" => self.interval = positive()?,
            // Some programs write 0 or -1 for "no count".
            "COUNT" => self.count = Some(value.parse().ok()?).filter(|&count| count > 0),
            "UNTIL" => self.until = Some(Stamp::parse(value)?),
            "WKST" => self.week_start = day(value)?,
            "BYMONTH" => self.months = list(1..=12)?,
            "BYWEEKNO" => self.weeks = list(-53..=53)?,
            "BYYEARDAY" => self.year_days = list(-366..=366)?,
            "BYMONTHDAY" => self.month_days = list(-31..=31)?,
            "BYHOUR" => self.clock[0] = list(0..=23)?,
            "BYMINUTE" => self.clock[1] = list(0..=59)?,
            "BYSECOND" => self.clock[2] = list(0..=60)?,
            "BYSETPOS" => self.positions = list(-366..=366)?,
            "BYDAY" => {
                for item in items() {
                    let (place, name) = item.split_at_checked(item.len().checked_sub(2)?)?;
                    self.weekdays.push((day(name)?, if place.is_empty() { 0 } else { place.parse().ok()? }));
                }
            }
            _ if key.starts_with("X-") || part == "RSCALE=GREGORIAN" || part == "SKIP=OMIT" => {}
            _ => return None,
        }
        Some(())
    }

    /// The times from `start` on that fall in `wanted`, in order. Each period, day and time tried costs a step.
    pub fn expand(&self, start: i64, wanted: Span, steps: &mut usize) -> Result<Vec<i64>, String> {
        let rule = self.completed(start);
        // Long lists make every step slower.
        let lists = [&self.months, &self.weeks, &self.year_days, &self.month_days, &self.positions];
        let listed: usize = lists.into_iter().chain(&self.clock).map(Vec::len).sum();
        let weight = 1 + (listed + self.weekdays.len()) / 16;
        let mut spend = |cost: usize| {
            let left = steps.checked_sub(cost.saturating_mul(weight));
            *steps = left.unwrap_or(0);
            left.map(drop).ok_or("its repeat rule takes too many steps")
        };
        let times = rule.times();
        spend(times.len())?;
        let first = rule.period_of(start);
        // A count must be followed from the start; any other rule can jump to the wanted periods.
        let mut reached = if rule.count.is_some() { start } else { start.max(*wanted.start()) };
        let (mut found, mut left) = (Vec::new(), rule.count.unwrap_or(i64::MAX));
        while left > 0 {
            let number =
                first + (rule.period_of(reached) - first + rule.interval - 1) / rule.interval * rule.interval;
            let (begin, end) = (rule.beginning(number), rule.beginning(number + 1));
            if begin > *wanted.end() {
                break;
            }
            let days = rule.days(begin, end);
            spend(1 + ((end - begin) / DAY / 4) as usize + days.len() * times.len())?;
            reached = if days.is_empty() { end.max(midnight(begin) + DAY) } else { end };
            let total = days.len() * times.len();
            let is_chosen = |&index: &usize| is_listed(&rule.positions, index as i64 + 1, total as i64);
            for index in (0..total).filter(is_chosen) {
                let time = days[index / times.len()] + times[index % times.len()];
                if time >= start && left > 0 && rule.allows_clock(time) {
                    left -= 1;
                    found.extend(wanted.contains(&time).then_some(time));
                }
            }
        }
        Ok(found)
    }

    /// With what the rule leaves unsaid taken from its start.
    fn completed(&self, start: i64) -> Self {
        let (mut rule, date) = (self.clone(), DateTime::from_seconds(start));
        if rule.year_days.is_empty() && rule.month_days.is_empty() && rule.weekdays.is_empty() {
            if rule.period == Period::Seconds(WEEK) || !rule.weeks.is_empty() {
                rule.weekdays.push((weekday(start), 0));
            } else if let Period::Months(months) = rule.period {
                rule.month_days.push(date.day);
                rule.months.extend((months == 12 && self.months.is_empty()).then_some(date.month));
            }
        }
        for (values, (unit, count)) in rule.clock.iter_mut().zip(CLOCK) {
            if values.is_empty() && self.spans(unit) {
                values.push(start.div_euclid(unit).rem_euclid(count));
            }
        }
        rule
    }

    /// Whether a period holds many of this unit.
    fn spans(&self, unit: i64) -> bool {
        !matches!(self.period, Period::Seconds(length) if length <= unit)
    }

    /// The chosen times, in seconds from the start of a day or of a shorter period.
    fn times(&self) -> Vec<i64> {
        let mut times = vec![0];
        for (values, (unit, count)) in self.clock.iter().zip(CLOCK).filter(|(_, (unit, _))| self.spans(*unit))
        {
            let chosen: Vec<i64> = (0..count).filter(|value| values.contains(value)).collect();
            times =
                times.iter().flat_map(|time| chosen.iter().map(move |value| time + value * unit)).collect();
        }
        times
    }

    fn allows_clock(&self, time: i64) -> bool {
        let mut fields = self.clock.iter().zip(CLOCK);
        fields.all(|(values, (unit, count))| {
            values.is_empty() || values.contains(&time.div_euclid(unit).rem_euclid(count))
        })
    }

    /// A first day of the week; periods of a fixed length are counted from it.
    fn epoch(&self) -> i64 {
        (self.week_start as i64 - 3) * DAY
    }

    fn period_of(&self, time: i64) -> i64 {
        if let Period::Seconds(length) = self.period {
            return (time - self.epoch()).div_euclid(length);
        }
        let date = DateTime::from_seconds(time);
        if self.period == Period::Months(1) { date.year * 12 + date.month - 1 } else { date.year }
    }

    fn beginning(&self, period: i64) -> i64 {
        match self.period {
            Period::Seconds(length) => period * length + self.epoch(),
            Period::Months(1) => days_from_date(period / 12, period % 12 + 1, 1) * DAY,
            _ => days_from_date(period, 1, 1) * DAY,
        }
    }

    /// The starts of the period's chosen days; of the period itself when it is shorter than a day.
    fn days(&self, begin: i64, end: i64) -> Vec<i64> {
        let (mut days, mut day) = (Vec::new(), begin);
        while day < end {
            let date = DateTime::from_seconds(day);
            let month_length =
                days_from_date(date.year, date.month + 1, 1) - days_from_date(date.year, date.month, 1);
            let next_month = midnight(day) + (month_length - date.day + 1) * DAY;
            if is_listed(&self.months, date.month, 12) {
                for (day, month_day) in (day..end.min(next_month)).step_by(DAY as usize).zip(date.day..) {
                    days.extend(self.allows_day(day, date.year, month_day, month_length).then_some(day));
                }
            }
            day = next_month;
        }
        days
    }

    fn allows_day(&self, day: i64, year: i64, month_day: i64, month_length: i64) -> bool {
        if !is_listed(&self.month_days, month_day, month_length) {
            return false;
        }
        let place_in_year = |day: i64, year: i64| {
            let first = days_from_date(year, 1, 1);
            (day.div_euclid(DAY) - first + 1, days_from_date(year + 1, 1, 1) - first)
        };
        // Which of its weekday a day is, and how many of them there are.
        let ordinal = |(place, length): (i64, i64)| ((place + 6) / 7, (place + 6) / 7 + (length - place) / 7);
        let in_year = place_in_year(day, year);
        let counts_in_year = self.period == Period::Months(12) && self.months.is_empty();
        let (nth, of) = ordinal(if counts_in_year { in_year } else { (month_day, month_length) });
        let is_this_weekday = |&(wanted, place): &(usize, i64)| {
            wanted == weekday(day)
                && (place == 0 || matches!(self.period, Period::Seconds(_)) || is_listed(&[place], nth, of))
        };
        let is_in_weeks = || {
            // A week belongs to the year that holds its fourth day.
            let fourth = day - (day - self.epoch()).rem_euclid(WEEK) + 3 * DAY;
            let (week, weeks) = ordinal(place_in_year(fourth, DateTime::from_seconds(fourth).year));
            is_listed(&self.weeks, week, weeks)
        };
        is_listed(&self.year_days, in_year.0, in_year.1)
            && (self.weekdays.is_empty() || self.weekdays.iter().any(is_this_weekday))
            && (self.weeks.is_empty() || is_in_weeks())
    }
}

/// An empty list allows every place. Negative numbers count from the end.
fn is_listed(list: &[i64], place: i64, length: i64) -> bool {
    list.is_empty() || list.contains(&place) || list.contains(&(place - length - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expand(rule: &str, start: &str, from: &str, to: &str) -> Result<String, String> {
        let wall = |text| Stamp::parse(text).unwrap().wall;
        let times = Rule::parse(rule)?.expand(wall(start), wall(from)..=wall(to), &mut 100_000)?;
        let show = |&time: &i64| DateTime::from_seconds(time).iso()[..16].replace("T00:00", "");
        Ok(times.iter().map(show).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn rules_give_the_dates_that_the_standard_defines() {
        for (rule, start, expected) in [
            ("FREQ=DAILY;INTERVAL=10;COUNT=3", "20260225", "2026-02-25 2026-03-07 2026-03-17"),
            ("FREQ=MONTHLY;COUNT=3", "20260131", "2026-01-31 2026-03-31 2026-05-31"),
            ("FREQ=YEARLY;COUNT=2", "20240229", "2024-02-29 2028-02-29"),
            ("FREQ=MONTHLY;BYDAY=-1FR,1MO;COUNT=3", "20260105", "2026-01-05 2026-01-30 2026-02-02"),
            ("FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1;COUNT=2", "20260130", "2026-01-30 2026-02-27"),
            (
                "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=MO;COUNT=3",
                "19970805",
                "1997-08-05 1997-08-10 1997-08-19",
            ),
            (
                "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=SU;COUNT=3",
                "19970805",
                "1997-08-05 1997-08-17 1997-08-19",
            ),
            ("FREQ=YEARLY;BYWEEKNO=1;BYDAY=MO;COUNT=2", "20251229", "2025-12-29 2027-01-04"),
            ("FREQ=YEARLY;BYDAY=20MO;COUNT=2", "19970519", "1997-05-19 1998-05-18"),
            (
                "freq=hourly;interval=5;byday=MO;byminute=30;count=3",
                "20260309T143000",
                "2026-03-09T14:30 2026-03-09T19:30 2026-03-16T01:30",
            ),
            ("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "20260101", ""),
        ] {
            assert_eq!(expand(rule, start, "19900101", "20400101").as_deref(), Ok(expected), "{rule}");
        }
    }

    #[test]
    fn an_endless_rule_jumps_to_the_period_and_a_costly_one_stops() {
        let found = expand("FREQ=MINUTELY;INTERVAL=1440", "19000101", "90000101", "90000102");
        assert_eq!(found.as_deref(), Ok("9000-01-01 9000-01-02"));
        let costly = expand("FREQ=SECONDLY;COUNT=4000000000", "19000101", "20260101", "20260102");
        assert!(costly.unwrap_err().contains("too many steps"));
        assert!(Rule::parse("FREQ=DAILY;INTERVAL=0").err().unwrap().contains("INTERVAL=0"));
    }

    #[test]
    fn damaged_rules_never_panic_or_run_away() {
        let samples: [&[u8]; 2] = [
            b"FREQ=YEARLY;INTERVAL=1000000001;BYWEEKNO=1,-1;BYDAY=-1MO,+2TU;BYSETPOS=1;COUNT=22",
            b"FREQ=HOURLY;INTERVAL=117;BYMONTHDAY=-1,3;BYYEARDAY=3;BYSECOND=1,60;UNTIL=20260101",
        ];
        crate::formats::mutation::each(&samples, 3000, |bytes| {
            let found = expand(&String::from_utf8_lossy(bytes), "20260101", "20260101", "20260301");
            assert!(found.unwrap_or_default().split(' ').is_sorted());
        });
    }
}
