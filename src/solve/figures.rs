//! Numbers as people write them: exact sums, and telling whether a text holds a figure.

/// Digits after the decimal mark that a `Decimal` keeps.
const PLACES: u32 = 9;
const ONE: i128 = 10i128.pow(PLACES);
const MAX_DIGITS: usize = 20;

/// Fixed-point, so that a sum of prices has no rounding error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Decimal(pub i128);

impl Decimal {
    /// Reads `1,234.5`, `-3`, `$ 12` or, with a comma for `mark`, `1 234,5 €`.
    pub fn read(text: &str, mark: char) -> Option<Self> {
        let is_dress = |letter: char| letter.is_whitespace() || "$€£¥%+".contains(letter);
        let text = text.trim_matches(is_dress);
        let unsigned = text.strip_prefix(['-', '−']).or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
        let digits = unsigned.unwrap_or(text).trim_matches(is_dress);
        let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        let groups: Vec<&str> = whole.split([',', '.', ' ', '\u{A0}', '\u{202F}', '\'']).collect();
        let is_grouped_well = groups.len() == 1
            || (1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|group| group.len() == 3);
        let whole = groups.concat();
        let all = format!("{whole}{fraction}");
        if !is_grouped_well
            || all.is_empty()
            || whole.len() > MAX_DIGITS
            || !all.bytes().all(|byte| byte.is_ascii_digit())
        {
            return None;
        }
        let size: i128 =
            format!("0{whole}{fraction:0<width$.width$}", width = PLACES as usize).parse().ok()?;
        Some(Self(if unsigned.is_some() { -size } else { size }))
    }

    pub fn rounded(self, places: u32) -> Self {
        let unit = 10i128.pow(PLACES.saturating_sub(places));
        Self((self.0 + self.0.signum() * unit / 2) / unit * unit)
    }
}

impl std::fmt::Display for Decimal {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (sign, size) = (if self.0 < 0 { "-" } else { "" }, self.0.abs());
        let text = format!("{sign}{}.{:0width$}", size / ONE, size % ONE, width = PLACES as usize);
        out.write_str(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

/// The runs of digits, with the marks between them. The digits of a name, as in `win32`, are no figure.
fn figures(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_.,".contains(letter));
    let numbers = words.filter(|word| word.starts_with(|letter: char| letter.is_ascii_digit()));
    numbers.map(|word| {
        word.split(|letter: char| letter.is_ascii_alphabetic())
            .next()
            .unwrap_or_default()
            .trim_end_matches(['.', ',', '_'])
    })
}

/// A figure of `answer` that `seen` does not hold. The numbers of a list, and code that is only shown, are none.
pub fn unseen<'a>(answer: &'a str, seen: &str) -> Option<&'a str> {
    let readings = |figure: &str| ['.', ','].map(|mark| Decimal::read(figure, mark)).into_iter().flatten();
    let parts = seen.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let known: Vec<&str> = figures(seen).chain(parts.map(|part| part.trim_matches('.'))).collect();
    let is_known = |figure: &str| {
        let places = figure.rsplit_once(['.', ',']).map_or(0, |(_, fraction)| fraction.len() as u32);
        let rounds_to = |known: &&str| {
            Decimal::read(known, '.').is_some_and(|exact| {
                readings(figure).any(|said| said == exact || said == exact.rounded(places))
            })
        };
        known.contains(&figure) || known.iter().any(rounds_to)
    };
    let prose = answer.split("```").step_by(2).flat_map(str::lines).map(|line| {
        let numbered = line.trim_start().split_once(". ").filter(|(number, _)| number.parse::<u8>().is_ok());
        numbered.map_or(line, |(_, item)| item)
    });
    prose.flat_map(figures).find(|figure| !is_known(figure))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_exactly_or_not_at_all() {
        for (text, mark, wanted) in [
            ("1,234.50", '.', Some("1234.5")),
            ("1 234,5 €", ',', Some("1234.5")),
            ("(0.1)", '.', Some("-0.1")),
            ("-$3", '.', Some("-3")),
            ("12,5", '.', None),
            ("2026-01-02", '.', None),
            ("", '.', None),
        ] {
            assert_eq!(
                Decimal::read(text, mark).map(|number| number.to_string()).as_deref(),
                wanted,
                "{text}"
            );
        }
    }

    #[test]
    fn a_figure_must_have_been_seen() {
        let seen = "sum: 164220\naverage 91.2612\nv4.17.2,38";
        for answer in ["It is 164,220.", "91,26 euros", "1. In win32: 4.17.2\n```\nhead -5\n```", "38个"] {
            assert_eq!(unseen(answer, seen), None, "{answer}");
        }
        assert_eq!(unseen("About 164,000, or 9126.", seen), Some("164,000"));
        assert_eq!(unseen("It takes 17ms", "171"), Some("17"));
    }
}
