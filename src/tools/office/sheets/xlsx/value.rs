//! A number or a date, with the format that shows it as it was spelled.

/// What a spreadsheet's number holds exactly.
pub const EXACT_DIGITS: usize = 15;
pub const DATE: &str = "yyyy-mm-dd";
pub const DATE_TIME: &str = "yyyy-mm-dd hh:mm:ss";
pub const TIME: &str = "hh:mm:ss";

/// How a value was spelled, and so how it should be shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    Number {
        decimals: usize,
        is_grouped: bool,
        unit: &'static str,
        unit_leads: bool,
    },
    /// With its format code.
    Date(&'static str),
}

impl Spelling {
    /// Empty when the general format shows it well.
    pub fn format_code(self) -> String {
        match self {
            Self::Date(code) => code.into(),
            Self::Number { decimals: 0, is_grouped: false, unit: "", .. } => String::new(),
            Self::Number { decimals, is_grouped, unit, unit_leads } => {
                let whole = if is_grouped || !matches!(unit, "" | "%") { "#,##0" } else { "0" };
                let point = if decimals > 0 { "." } else { "" };
                let digits = format!("{whole}{point}{}", "0".repeat(decimals.min(EXACT_DIGITS)));
                match unit {
                    "" | "%" => digits + unit,
                    _ if unit_leads => format!("\"{unit}\"{digits}"),
                    _ => format!("{digits}\" {unit}\""),
                }
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    /// As a file holds it; a date is a count of days.
    pub number: String,
    pub spelling: Spelling,
}

impl Value {
    pub fn is_date(&self) -> bool {
        matches!(self.spelling, Spelling::Date(_))
    }
}
