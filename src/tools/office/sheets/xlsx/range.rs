//! Addresses such as `$B2` and `A1:C9`. Rows and columns count from 1.

use std::fmt;

pub const LAST_ROW: u32 = 1_048_576;
pub const LAST_COLUMN: u32 = 16_384;

/// One end of a range. A row or column that is not given is 0.
#[derive(Clone, Copy, Default)]
pub struct Corner {
    pub row: u32,
    pub column: u32,
    pub row_is_fixed: bool,
    pub column_is_fixed: bool,
}

impl Corner {
    pub fn parse(text: &str) -> Option<Self> {
        let (mut corner, mut dollar) = (Self::default(), false);
        for byte in text.bytes() {
            match byte.to_ascii_uppercase() {
                b'$' if corner.row == 0 && !dollar => {}
                letter @ b'A'..=b'Z' if corner.row == 0 => {
                    corner.column = corner.column * 26 + u32::from(letter - b'A') + 1;
                    corner.column_is_fixed |= dollar;
                }
                digit @ b'0'..=b'9' if corner.row > 0 || digit != b'0' => {
                    corner.row = corner.row * 10 + u32::from(digit - b'0');
                    corner.row_is_fixed |= dollar;
                }
                _ => return None,
            }
            dollar = byte == b'$';
            if corner.row > LAST_ROW || corner.column > LAST_COLUMN {
                return None;
            }
        }
        (corner.row + corner.column > 0 && !dollar).then_some(corner)
    }

    pub fn is_cell(self) -> bool {
        self.row > 0 && self.column > 0
    }

    /// Whether the text names one cell, as `B2` does.
    pub fn is_address(text: &str) -> bool {
        Self::parse(text).is_some_and(Self::is_cell)
    }
}

impl fmt::Display for Corner {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let dollar = |is_fixed| if is_fixed { "$" } else { "" };
        write!(out, "{}{}", dollar(self.column_is_fixed), letters(self.column))?;
        if self.row > 0 { write!(out, "{}{}", dollar(self.row_is_fixed), self.row) } else { Ok(()) }
    }
}

/// A column's name; empty for 0.
pub fn letters(mut column: u32) -> String {
    let mut name = String::new();
    while column > 0 {
        name.insert(0, char::from(b'A' + ((column - 1) % 26) as u8));
        column = (column - 1) / 26;
    }
    name
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub top: u32,
    pub left: u32,
    pub bottom: u32,
    pub right: u32,
}

impl Range {
    pub const ALL: Self = Self { top: 1, left: 1, bottom: LAST_ROW, right: LAST_COLUMN };
    pub const A1: Self = Self { top: 1, left: 1, bottom: 1, right: 1 };

    pub fn cell(row: u32, column: u32) -> Self {
        Self { top: row, left: column, bottom: row, right: column }
    }

    /// What is not given reaches the sheet's edge: `C`, `2:3`, `E2:E`.
    pub fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once(':').unwrap_or((text, text));
        let (first, last) = (Corner::parse(first)?, Corner::parse(last)?);
        let span = |start: u32, end: u32, edge: u32| match end {
            0 => (start.max(1), edge),
            _ => (start.min(end).max(1), start.max(end)),
        };
        let (top, bottom) = span(first.row, last.row, LAST_ROW);
        let (left, right) = span(first.column, last.column, LAST_COLUMN);
        Some(Self { top, left, bottom, right })
    }

    pub fn first_cell(self) -> Self {
        Self::cell(self.top, self.left)
    }

    pub fn first_row(self) -> Self {
        Self { bottom: self.top, ..self }
    }

    /// The row and column of each cell, row by row.
    pub fn cells(self) -> impl Iterator<Item = (u32, u32)> {
        (self.top..=self.bottom)
            .flat_map(move |row| (self.left..=self.right).map(move |column| (row, column)))
    }

    /// False when it runs to the last row or column, as `E2:E` and `2:3` do.
    pub fn is_closed(self) -> bool {
        self.bottom < LAST_ROW && self.right < LAST_COLUMN
    }

    pub fn is_whole_columns(self) -> bool {
        (self.top, self.bottom) == (1, LAST_ROW)
    }

    pub fn area(self) -> u64 {
        u64::from(self.bottom - self.top + 1) * u64::from(self.right - self.left + 1)
    }

    pub fn overlap(self, other: Self) -> Option<Self> {
        let (top, left) = (self.top.max(other.top), self.left.max(other.left));
        let (bottom, right) = (self.bottom.min(other.bottom), self.right.min(other.right));
        (top <= bottom && left <= right).then_some(Self { top, left, bottom, right })
    }

    pub fn contains(self, other: Self) -> bool {
        self.overlap(other) == Some(other)
    }

    /// `'Q1 sales'!$A$1:$B$2`, as charts and defined names want it.
    pub fn absolute(self, sheet: &str) -> String {
        let (left, right) = (letters(self.left), letters(self.right));
        let end = if self.area() > 1 { format!(":${right}${}", self.bottom) } else { String::new() };
        format!("'{}'!${left}${}{end}", sheet.replace('\'', "''"), self.top)
    }
}

impl fmt::Display for Range {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", letters(self.left), self.top)?;
        if self.area() > 1 { write!(out, ":{}{}", letters(self.right), self.bottom) } else { Ok(()) }
    }
}

/// A sheet's name as a reference writes it, without its quotes.
pub fn unquote_sheet(name: &str) -> String {
    let quoted = name.strip_prefix('\'').and_then(|name| name.strip_suffix('\''));
    quoted.map_or(name.into(), |name| name.replace("''", "'"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_every_form_of_range() {
        for (text, range) in [
            ("b2", "B2"),
            ("$AA$10:c3", "C3:AA10"),
            ("C", "C1:C1048576"),
            ("2:3", "A2:XFD3"),
            ("E2:E", "E2:E1048576"),
        ] {
            assert_eq!(Range::parse(text).unwrap().to_string(), range);
        }
        for text in ["", "A0", "XFE1", "A1048577", "1A", "A1:", "A$", "é1", "A99999999999999"] {
            assert_eq!(Range::parse(text), None, "{text}");
        }
    }
}
